// Unwinding single samples, for programs that take their own: registers and stack bytes go in, and
// the addresses of the callers come out. symbolize.h names them.
#ifndef UNSPOOL_UNWIND_H
#define UNSPOOL_UNWIND_H

#include <stddef.h>
#include <stdint.h>
#include <unspool/error.h>

/**
 * The binaries of one machine, and all that has been learnt of how to unwind them. Every process
 * that maps a binary shares that. Use an unwinder and its maps from one thread at a time.
 */
struct unspool_unwinder;

/** The address space of one process. */
struct unspool_maps;

enum unspool_unwinder_flags {
	UNSPOOL_UNWINDER_NO_DEBUGINFOD = 1 << 0, /**< Ignore $DEBUGINFOD_URLS. */
	UNSPOOL_UNWINDER_BIG_ENDIAN = 1 << 1,	 /**< With `arch`: the stack's byte order. */
};

/** The strings are copied. */
struct unspool_unwinder_opts {
	size_t size;
	uint64_t flags;
	/**
	 * For samples from another machine: "x86_64", "i386", "aarch64", "arm" or "riscv64". NULL
	 * means that they are from this one, whose own vDSO can then be used.
	 */
	const char *arch;
	const char *sysroot;	   /**< Where the sampled machine's root is. */
	const char *const *search; /**< Folders to look for files in; NULL-terminated. */
};

/** `opts` may be NULL. Close `*out` with unspool_unwinder_close(). */
UNSPOOL_API struct unspool_error *unspool_unwinder_open(const struct unspool_unwinder_opts *opts,
							struct unspool_unwinder **out);

/** Close its maps first. Accepts NULL. */
UNSPOOL_API void unspool_unwinder_close(struct unspool_unwinder *unwinder);

/**
 * Starts an empty address space. `pid` is 0 if unknown; it helps to find the files of a process
 * that runs in a container. Close `*out` with unspool_maps_close().
 */
UNSPOOL_API struct unspool_error *unspool_maps_open(struct unspool_unwinder *unwinder, int32_t pid,
						    struct unspool_maps **out);

/** A copy for a child process, as after fork(). It takes no time or memory to speak of. */
UNSPOOL_API struct unspool_error *unspool_maps_copy(const struct unspool_maps *maps, int32_t pid,
						    struct unspool_maps **out);

/** Accepts NULL. */
UNSPOOL_API void unspool_maps_close(struct unspool_maps *maps);

/** One executable mapping. Others need not be given. */
struct unspool_map {
	size_t size;
	uint64_t start, end;
	uint64_t offset;  /**< In the file, of `start`. */
	const char *path; /**< Or "[vdso]"; NULL for generated code. */
	/** If given, a file with another build id is not used. */
	const uint8_t *build_id;
	size_t build_id_size;
};

/** Replaces whatever the mapping overlaps. The file is opened when a stack first needs it. */
UNSPOOL_API struct unspool_error *unspool_maps_add(struct unspool_maps *maps,
						   const struct unspool_map *map);

UNSPOOL_API struct unspool_error *unspool_maps_remove(struct unspool_maps *maps, uint64_t start,
						      uint64_t end);

/** Replaces all mappings with those that the process, or with a `pid` of 0 this one, has now. */
UNSPOOL_API struct unspool_error *unspool_maps_read_process(struct unspool_maps *maps);

enum unspool_snapshot_flags {
	UNSPOOL_SNAPSHOT_32_BIT = 1 << 0, /**< An i386 or ARM program under a 64-bit kernel. */
};

/** A thread at one moment, in the form of perf_event_open()'s user registers and user stack. */
struct unspool_snapshot {
	size_t size;
	uint64_t flags;
	/**
	 * A bit for each register given, as <asm/perf_regs.h> numbers them. The program counter and
	 * the stack pointer are needed; most stacks also need the frame pointer and link register.
	 */
	uint64_t register_mask;
	const uint64_t *registers; /**< One for each bit that is set, lowest first. */
	const void *stack;	   /**< From the stack pointer up. */
	size_t stack_size;
};

enum unspool_caller_flags {
	/** The address is a return address: subtract 1 before you look it up. */
	UNSPOOL_CALLER_RETURN = 1 << 0,
};

struct unspool_caller {
	uint64_t address;   /**< At run time. */
	const char *module; /**< Its mapping's path, which lives until the close; else NULL. */
	/** In that file's own terms, for unspool_symbolize(); 0 if the file is not at hand. */
	uint64_t module_address;
	uint32_t flags;
};

struct unspool_stack {
	const struct unspool_caller *const *frames; /**< The sampled instruction first. */
	size_t frame_count;
	/** NULL if it reaches the entry point; else `unspool doctor`'s word for why not. */
	const char *truncated;
};

/**
 * A stack that cannot be followed to its end is no error. `*out` lives until the unwinder is next
 * used or closed.
 */
UNSPOOL_API struct unspool_error *unspool_unwind(const struct unspool_maps *maps,
						 const struct unspool_snapshot *snapshot,
						 const struct unspool_stack **out);

#endif
