// An allocation's stack. Once the recorder has taught all the steps that lead up it, it is walked
// here and goes as a chain. Until then it goes as a dump, from which the recorder finds them.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "preload.h"

#define MIN_PAGE_SIZE 4096
#define ENTRY_WORDS 4 // The first thread's stack has at least so many words of arguments.
#ifdef __aarch64__
#define CALL_SIZE 4
#else
#define CALL_SIZE 1 // Any byte of the instruction will do.
#endif

// glibc puts a thread's descriptor right above its stack, except for the first thread.
static uintptr_t top_of_stack(uintptr_t sp)
{
	uintptr_t top = (uintptr_t)pthread_self();
	return sp > top ? (uintptr_t)__libc_stack_end + ENTRY_WORDS * sizeof(void *) : top;
}

static bool is_known_readable(uintptr_t sp, size_t size)
{
	return sp >= self.readable_from && sp + size == self.readable_to;
}

// The program may have switched to a stack of its own, whose end we do not know. So the kernel does
// the copying, and stops at a hole, until we have seen that all up to the thread's top is mapped.
static size_t copy_stack(void *to, uintptr_t sp, size_t size, uintptr_t top)
{
	if (!is_known_readable(sp, size)) {
		long copied = syscall(SYS_process_vm_readv, self.tid, &(struct iovec){ to, size },
				      1, &(struct iovec){ (void *)sp, size }, 1, 0);
		if (copied > 0 && sp + copied == top) {
			self.readable_from = sp;
			self.readable_to = top;
		}
		if (copied > 0)
			return copied;
		size_t rest_of_page = MIN_PAGE_SIZE - sp % MIN_PAGE_SIZE;
		size = size < rest_of_page ? size : rest_of_page;
	}
	memcpy(to, (const void *)sp, size);
	return size;
}

static uint64_t word_at(uintptr_t address)
{
	uint64_t word;
	memcpy(&word, (const void *)address, sizeof word);
	return word;
}

// Returns the length of the chain, or 0 unless it is whole. Whatever the steps say, it reads only
// those `size` bytes, and writes no more than that.
static size_t walk_stack(uint64_t *chain, struct heap_caller at, size_t size)
{
	const uintptr_t last_word = at.sp + size - sizeof *chain;
	for (size_t length = 0; length < size / sizeof *chain;) {
		uint64_t key = heap_step_key(process.code_version, at.ip, length > 0);
		struct plain_step step;
		if (!heap_find_step(heap_step_set(ring, key), key, &step))
			break;
		chain[length++] = at.ip;
		if (step.kind == PLAIN_OUTERMOST)
			return length;
		uintptr_t cfa = (step.kind == PLAIN_FROM_FP ? at.fp : at.sp) + step.cfa_offset;
		uintptr_t saved_ip = cfa + step.return_offset, saved_fp = cfa + step.fp_offset;
		if (cfa <= at.sp || saved_ip < at.sp || saved_ip > last_word ||
		    (step.fp_offset && saved_fp > last_word))
			break;
		at.ip = word_at(saved_ip) & UINT64_MAX >> step.signature_bits;
		if (step.fp_offset && saved_fp >= at.sp)
			at.fp = word_at(saved_fp);
		at.sp = cfa;
	}
	return 0;
}

size_t take_stack(struct heap_record *record, struct heap_caller caller)
{
	uintptr_t top = top_of_stack(caller.sp);
	size_t size = top - caller.sp < ring->stack_size ? top - caller.sp : ring->stack_size;
	caller.ip -= CALL_SIZE;
	size_t length = is_known_readable(caller.sp, size)
				? walk_stack((uint64_t *)record->payload, caller, size)
				: 0;
	record->kind = length ? HEAP_RECORD_WALKED : HEAP_RECORD_DUMPED;
	if (length)
		return length * sizeof(uint64_t);
	struct heap_dump *dump = (struct heap_dump *)record->payload;
	*dump = (struct heap_dump){ caller, process.code_version };
	return sizeof *dump + copy_stack(dump->stack, caller.sp, size, top);
}
