// Naming addresses of a file or of a running process: functions, inlined calls and source lines.
#ifndef UNSPOOL_SYMBOLIZE_H
#define UNSPOOL_SYMBOLIZE_H

#include <stddef.h>
#include <stdint.h>
#include <unspool/error.h>

/**
 * One ELF file or one process, with all that has been read of its debug information. Use it from
 * one thread at a time; it has threads of its own for large batches.
 */
struct unspool_symbolizer;

enum unspool_symbolizer_flags {
	UNSPOOL_SYMBOLIZER_NO_INLINE = 1 << 0, /**< One frame: the function, the innermost line. */
	UNSPOOL_SYMBOLIZER_NO_LINES = 1 << 1,  /**< Names only, which is faster. */
	UNSPOOL_SYMBOLIZER_NO_DEMANGLE = 1 << 2,   /**< Keep the linker's names. */
	UNSPOOL_SYMBOLIZER_PARAMETERS = 1 << 3,	   /**< Demangle as c++filt, not as profiles, do. */
	UNSPOOL_SYMBOLIZER_NO_DEBUGINFOD = 1 << 4, /**< Ignore $DEBUGINFOD_URLS. */
};

/** The strings are copied. Callbacks come on the thread that made the call. */
struct unspool_symbolizer_opts {
	size_t size;
	uint64_t flags;
	uint64_t threads;	   /**< 0 means one for each CPU. Results never depend on it. */
	const char *sysroot;	   /**< The root under which debug files are looked for. */
	const char *const *search; /**< Further folders to look in; NULL-terminated. */
	/** `message` is one printable line. */
	void (*warning)(void *context, const char *message);
	void *context;
};

/**
 * Opens a program, library, debug file or object file. Addresses are the file's own, as `nm` shows
 * them. `opts` may be NULL. Close `*out` with unspool_symbolizer_close().
 */
UNSPOOL_API struct unspool_error *
unspool_symbolizer_open(const char *path, const struct unspool_symbolizer_opts *opts,
			struct unspool_symbolizer **out);

/**
 * The same for a process, or with a `pid` of 0 for this one. Addresses are those at run time. The
 * process is not stopped. Each batch reads its maps anew; once it has ended, the last ones stand.
 */
UNSPOOL_API struct unspool_error *
unspool_symbolizer_open_process(int32_t pid, const struct unspool_symbolizer_opts *opts,
				struct unspool_symbolizer **out);

/** Accepts NULL. */
UNSPOOL_API void unspool_symbolizer_close(struct unspool_symbolizer *symbolizer);

/** One function that is active at an address. NULL and 0 mean unknown. */
struct unspool_source_frame {
	const char *name;
	const char *file;
	uint32_t line, column, discriminator;
};

/** What is at an address. The strings are as the files had them, and live until the close. */
struct unspool_place {
	size_t index; /**< In the batch. */
	uint64_t address;
	const char *module;	 /**< The path of the file that it is in; NULL if there is none. */
	uint64_t module_address; /**< In that file's own terms; 0 if the file cannot be read. */
	uint64_t symbol_offset;	 /**< From the start of the function or variable; else 0. */
	/** The inlined calls, innermost first, then their function. Or a variable, or nothing. */
	const struct unspool_source_frame *const *frames;
	size_t frame_count;
};

/**
 * Calls `each` for every address, in order, on the calling thread. Its argument lives until it
 * returns; non-zero ends the batch with UNSPOOL_ERROR_STOPPED. One large batch is much faster than
 * many small ones. Subtract 1 from a return address first, so that it is inside the call.
 */
UNSPOOL_API struct unspool_error *
unspool_symbolize(struct unspool_symbolizer *symbolizer, const uint64_t *addresses, size_t count,
		  int (*each)(void *context, const struct unspool_place *place), void *context);

/**
 * Finds a function or a variable by the linker's name, or by a demangled one with or without its
 * parameters; else UNSPOOL_ERROR_NOT_FOUND. In a process, the program comes before its libraries.
 */
UNSPOOL_API struct unspool_error *
unspool_symbolizer_find_symbol(struct unspool_symbolizer *symbolizer, const char *name,
			       uint64_t *address, uint64_t *size);

/** The same for a section of a file. In an object file, we choose the sections' addresses. */
UNSPOOL_API struct unspool_error *
unspool_symbolizer_find_section(struct unspool_symbolizer *symbolizer, const char *name,
				uint64_t *address, uint64_t *size);

/** 4 or 8: the bytes in an address of the file, or, for a process, of this machine. */
UNSPOOL_API size_t unspool_symbolizer_address_size(const struct unspool_symbolizer *symbolizer);

#endif
