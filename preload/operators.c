// C++'s operators new and delete. Those of the standard library end in malloc() and free(), but
// jemalloc and tcmalloc have their own, which do not.
//
// Each passes its call on to the next of its name. Nothing is held across that, so an exception
// passes straight through.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "preload.h"

// Each has a name, its mangled name, its parameters after the first, and those as arguments.
// clang-format off
#define ONE , size_t second
#define TWO , size_t second, size_t third
#define OTHER_NEWS(X) \
	X(new_array, "_Znam", , ) \
	X(new_nothrow, "_ZnwmRKSt9nothrow_t", ONE, SECOND) \
	X(new_array_nothrow, "_ZnamRKSt9nothrow_t", ONE, SECOND) \
	X(new_aligned, "_ZnwmSt11align_val_t", ONE, SECOND) \
	X(new_array_aligned, "_ZnamSt11align_val_t", ONE, SECOND) \
	X(new_aligned_nothrow, "_ZnwmSt11align_val_tRKSt9nothrow_t", TWO, BOTH) \
	X(new_array_aligned_nothrow, "_ZnamSt11align_val_tRKSt9nothrow_t", TWO, BOTH)
#define PLAIN_DELETES(X) \
	X(delete_one, "_ZdlPv", , ) \
	X(delete_sized, "_ZdlPvm", ONE, SECOND)
#define OTHER_DELETES(X) \
	X(delete_array, "_ZdaPv", , ) \
	X(delete_array_sized, "_ZdaPvm", ONE, SECOND) \
	X(delete_nothrow, "_ZdlPvRKSt9nothrow_t", ONE, SECOND) \
	X(delete_array_nothrow, "_ZdaPvRKSt9nothrow_t", ONE, SECOND) \
	X(delete_aligned, "_ZdlPvSt11align_val_t", ONE, SECOND) \
	X(delete_array_aligned, "_ZdaPvSt11align_val_t", ONE, SECOND) \
	X(delete_sized_aligned, "_ZdlPvmSt11align_val_t", TWO, BOTH) \
	X(delete_array_sized_aligned, "_ZdaPvmSt11align_val_t", TWO, BOTH) \
	X(delete_aligned_nothrow, "_ZdlPvSt11align_val_tRKSt9nothrow_t", TWO, BOTH) \
	X(delete_array_aligned_nothrow, "_ZdaPvSt11align_val_tRKSt9nothrow_t", TWO, BOTH)
#define SECOND , second
#define BOTH , second, third
// clang-format on

struct next_operator {
	const char *symbol;
	void *_Atomic function;
	// It is the standard library's, so it ends in another function of ours.
	bool is_standard;
};

#define DECLARE(name, symbol, ...) static struct next_operator next_##name = { symbol };
#define LIST(name, ...) &next_##name,

DECLARE(new_one, "_Znwm", )
OTHER_NEWS(DECLARE)
PLAIN_DELETES(DECLARE)
OTHER_DELETES(DECLARE)

static struct next_operator *const operators[] = { &next_new_one,
						   OTHER_NEWS(LIST) PLAIN_DELETES(LIST)
							   OTHER_DELETES(LIST) };
static const char *const standard_libraries[] = { "libstdc++.so.6", "libc++abi.so.1",
						  "libc++.so.1" };
// The commonest operators then call the allocator themselves. That is quicker, and keeps the
// standard one out of every stack.
static atomic_bool are_plain;

#define for_each(item, array)                                                                    \
	for (typeof(*(array)) *item = (array); item < (array) + sizeof(array) / sizeof *(array); \
	     item++)

static bool is_in_standard_library(void *function)
{
	Dl_info info;
	if (!dladdr(function, &info))
		return false;
	for_each(name, standard_libraries) if (strstr(info.dli_fname, *name)) return true;
	return false;
}

static void find_operators_in(void *library)
{
	for_each(each, operators)
	{
		void *function = (*each)->function ? NULL : dlsym(library, (*each)->symbol);
		if (!function)
			continue;
		(*each)->is_standard = is_in_standard_library(function);
		(*each)->function = function;
	}
}

// A C program may load C++ code for itself alone, as Python does, and then there is no next
// operator. That code would have found one among its own libraries, which we keep loaded.
static void find_private_operators(struct next_operator *wanted, const void *return_address)
{
	void *library;
	for_each(name, standard_libraries) if (!wanted->function &&
					       (library = dlopen(*name, RTLD_LAZY | RTLD_NOLOAD)))
		find_operators_in(library);
	Dl_info caller;
	if (!wanted->function && dladdr(return_address, &caller) &&
	    (library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
		find_operators_in(library);
}

__attribute__((cold)) static void *find_operator(struct next_operator *wanted,
						 const void *return_address)
{
	bool was_busy = self.is_busy;
	self.is_busy = true;
	find_operators_in(RTLD_NEXT);
	find_private_operators(wanted, return_address);
	dlerror();
	are_plain = next_new_one.is_standard && next_delete_one.is_standard &&
		    next_delete_sized.is_standard && !is_replaced("malloc") &&
		    !is_replaced("free") && !is_replaced(next_delete_one.symbol);
	self.is_busy = was_busy;
	return wanted->function;
}

// Looking up takes the linker's lock, which is safest before the program has threads.
__attribute__((constructor)) static void find_operators_early(void)
{
	extern void has_cxx_runtime(void) __asm__("__cxa_throw")
		__attribute__((weak, visibility("default")));
	if (has_cxx_runtime)
		find_operator(&next_new_one, NULL);
}

static inline void *function_of(struct next_operator *next, const void *return_address)
{
	void *function = atomic_load_explicit(&next->function, memory_order_acquire);
	return likely(function) ? function : find_operator(next, return_address);
}

#define NEXT(name, return_address) ((typeof(&name))function_of(&next_##name, return_address))

// If the thread's counts have moved, the operator called malloc() and that has counted the block.
#define PASS_ON_NEW(name, caller, ...)                                                  \
	typeof(&name) next = NEXT(name, (void *)caller.ip);                             \
	if (next_##name.is_standard)                                                    \
		return next(__VA_ARGS__);                                               \
	uint64_t countdown = self.countdown, slow_calls = self.slow_calls;              \
	void *block = next(__VA_ARGS__);                                                \
	bool is_counted = countdown != self.countdown || slow_calls != self.slow_calls; \
	return is_counted || passes_unsampled(size) ? block : note_allocation(block, size, caller)

#define DEFINE_NEW(name, symbol, parameters, arguments)              \
	EXPORTED void *name(size_t size parameters) __asm__(symbol); \
	void *name(size_t size parameters)                           \
	{                                                            \
		PASS_ON_NEW(name, CALLER, size arguments);           \
	}

#define PASS_ON_DELETE(name, ...)            \
	if (unlikely(may_be_sampled(block))) \
		note_free(block);            \
	NEXT(name, __builtin_return_address(0))(__VA_ARGS__)

#define DEFINE_DELETE(name, symbol, parameters, arguments)          \
	EXPORTED void name(void *block parameters) __asm__(symbol); \
	void name(void *block parameters)                           \
	{                                                           \
		PASS_ON_DELETE(name, block arguments);              \
	}

#define DEFINE_PLAIN_DELETE(name, symbol, parameters, arguments)                     \
	EXPORTED void name(void *block parameters) __asm__(symbol);                  \
	__attribute__((noinline)) static void pass_on_##name(void *block parameters) \
	{                                                                            \
		PASS_ON_DELETE(name, block arguments);                               \
	}                                                                            \
	void name(void *block parameters)                                            \
	{                                                                            \
		if (likely(atomic_load_explicit(&are_plain, memory_order_relaxed) && \
			   !may_be_sampled(block)))                                  \
			next_free(block);                                            \
		else                                                                 \
			pass_on_##name(block arguments);                             \
	}

OTHER_NEWS(DEFINE_NEW)
PLAIN_DELETES(DEFINE_PLAIN_DELETE)
OTHER_DELETES(DEFINE_DELETE)

EXPORTED void *new_one(size_t size) __asm__("_Znwm");

__attribute__((noinline)) static void *pass_on_new(size_t size, uint64_t ip, uint64_t sp,
						   uint64_t fp)
{
	struct heap_caller caller = { ip, sp, fp };
	PASS_ON_NEW(new_one, caller, size);
}

// After a failure, the standard operator calls the program's handler or throws.
void *new_one(size_t size)
{
	if (likely(size && atomic_load_explicit(&are_plain, memory_order_relaxed))) {
		void *block =
			passes_unsampled(size) ? next_malloc(size) : allocate_slowly(size, CALLER);
		if (likely(block))
			return block;
	}
	return pass_on_new(size, CALLER.ip, CALLER.sp, CALLER.fp);
}
