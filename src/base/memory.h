// Heap allocation. What these return is released with free().
//
// A failure is also noted for the calling thread, much as errno is. Code that can only degrade (a
// table built on first use, say) just carries on without; the public call then finds the note and
// fails, so a shortage never passes for a missing name.
#pragma once

#include <stdlib.h>

#include "base/util.h"

// Uninitialised.
void *memory_alloc(size_t size) MUST_CHECK;
// Zeroed.
void *memory_array(size_t count, size_t item_size) MUST_CHECK;
// On failure the old block stays valid.
void *memory_resize(void *block, size_t count, size_t item_size) MUST_CHECK;
char *memory_copy_string(const char *string) MUST_CHECK;
char *memory_format(const char *format, ...) PRINTF_LIKE(1, 2) MUST_CHECK;

#define NEW(type) ((type *)memory_array(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_array(count, sizeof(type)))

// Gives the system the pages that have only freed blocks in them.
void memory_give_back(void);

// Until it is called with 0, this thread cannot resize a block to more than `size` bytes. An
// attempt is noted as EFBIG.
void memory_limit_growth(uint64_t size);

void memory_note_failure(void);
// Notes `number` likewise if it is the errno value of a shortage: of memory, or of descriptors.
// Returns it.
int memory_note_if_exhausted(int number);
// The errno value that was noted on this thread, or 0. Taking it clears the note.
int memory_failure(void);
int memory_take_failure(void);
// From now on this thread's notes also go to `*shared`, at once: another thread may use a table
// that was left incomplete long before the work that built it ends.
void memory_share_failures(_Atomic int *shared);

// Frees the pointer at the start of `holder`.
static inline void memory_free_held(void *holder)
{
	void *block;
	memcpy(&block, holder, sizeof block);
	free(block);
}

// Frees a pointer variable when it goes out of scope.
#define AUTO_FREE CLEANUP(memory_free_held)
