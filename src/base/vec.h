// Growable arrays. A zeroed one is empty; growing moves the items. The macros evaluate `vec` more
// than once.
#pragma once

#include "base/memory.h"

#define VEC(type)                       \
	struct {                        \
		type *at;               \
		size_t count, capacity; \
	}

// `items` is the address of the array pointer.
bool vec_enlarge(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size);

// Makes room for `extra` more items; false if memory ran out.
#define vec_reserve(vec, extra)                               \
	(likely((vec)->capacity - (vec)->count >= (extra)) || \
	 vec_enlarge(&(vec)->at, &(vec)->capacity, (vec)->count, extra, sizeof *(vec)->at))

// False if memory ran out.
#define vec_push(vec, ...) \
	(vec_reserve(vec, 1) && ((vec)->at[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

#define vec_last(vec) (&(vec)->at[(vec)->count - 1])

#define vec_for_each(item, vec) \
	for (typeof(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->count; item++)

#define vec_sort(vec, compare) \
	((vec)->count > 1 ? qsort((vec)->at, (vec)->count, sizeof *(vec)->at, compare) : (void)0)

#define vec_free(vec) (free((vec)->at), (vec)->at = NULL, (vec)->count = (vec)->capacity = 0)

// Frees a local vector when it goes out of scope.
#define AUTO_VEC CLEANUP(memory_free_held)
