// Opening recordings, and reading their samples with named stacks.
#ifndef UNSPOOL_RECORDING_H
#define UNSPOOL_RECORDING_H

#include <stddef.h>
#include <stdint.h>
#include <unspool/error.h>

/**
 * One or more recordings, open and not yet read. A recording is read once, by unspool_read() or by
 * any one call that writes an output, since it may be a pipe; unspool_gather() lets several share
 * that read. Use it from one thread at a time.
 */
struct unspool_recording;

enum unspool_open_flags {
	UNSPOOL_NO_INLINE = 1 << 0,	 /**< Leave out inlined calls. */
	UNSPOOL_NO_DEMANGLE = 1 << 1,	 /**< Keep the linker's names. */
	UNSPOOL_WEIGHT_SAMPLES = 1 << 2, /**< Each sample weighs 1 instead of its period. */
	UNSPOOL_ONLY_KERNEL = 1 << 3,	 /**< Only samples taken in the kernel. */
	UNSPOOL_ONLY_USER = 1 << 4,	 /**< Only samples taken in user space. */
	UNSPOOL_NO_DEBUGINFOD = 1 << 5,	 /**< Ignore $DEBUGINFOD_URLS. */
	UNSPOOL_STITCH = 1 << 6,	 /**< Complete cut stacks from whole ones that agree. */
	UNSPOOL_ONLY_MMIO = 1 << 7,	 /**< Only AMD IBS samples of device memory. */
	/** Outputs may hold the recorded command's arguments and environment, and log messages. */
	UNSPOOL_KEEP_PRIVATE = 1 << 8,
};

/** The strings are copied. Callbacks come on the thread that made the call. */
struct unspool_open_opts {
	size_t size;
	uint64_t flags;
	uint64_t threads; /**< 0 means one for each CPU. Results never depend on it. */

	/** Filters. Each is a list with commas; a sample has to match one item of each. */
	const char *pids, *tids, *cpus; /**< Numbers, or ranges such as "0-3". */
	const char *comms, *thread_names, *events;
	const char *dsos; /**< Paths or file names, of the sampled instruction. */
	/**
	 * "A,B" in seconds of the recording's clock; "+A" counts from the first sample. "15:05" and
	 * "2027-01-04T15:05:00" are local times.
	 */
	const char *time;
	/** Only AMD IBS samples that took at least this many cycles to load, or to retire. */
	uint64_t load_latency, op_latency;

	const char *event_names; /**< Renames events: a list of OLD=NEW with commas. */

	const char *sysroot;	   /**< Where the recorded machine's root is. */
	const char *const *search; /**< Folders to look for files in; NULL-terminated. */
	/** As the options of the same names. */
	const char *kallsyms, *vmlinux;
	const char *guestmount, *guestkallsyms, *guestmodules, *guestvmlinux;

	/** `message` is one printable line. */
	void (*warning)(void *context, const char *message);
	/** `total` is 0 if unknown. A NULL `stage` says that the work is over. */
	void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;

	/** Filters, each KEY=VALUE; NULL-terminated. A sample needs one given value of each key. */
	const char *const *labels;

	/**
	 * POSIX extended regular expressions for the names of frames; each list is NULL-terminated.
	 * A stack stays if a frame matches one of `focus`, and none matches one of `ignore`. It
	 * then loses the frames that match one of `hide`.
	 */
	const char *const *focus, *const *ignore, *const *hide;
};

/**
 * Opens a recording of any supported format; "-" is standard input. `opts` may be NULL.
 * Close `*out` with unspool_close().
 */
UNSPOOL_API struct unspool_error *unspool_open(const char *path,
					       const struct unspool_open_opts *opts,
					       struct unspool_recording **out);

/**
 * Makes a recording with nothing in it yet, for the calls that add to one. Unlike unspool_open(),
 * those can be cancelled. `opts` may be NULL. Close `*out` with unspool_close().
 */
UNSPOOL_API struct unspool_error *unspool_create(const struct unspool_open_opts *opts,
						 struct unspool_recording **out);

/**
 * Opens a further recording, to be merged with the first. Events of the same name become one.
 * After a failure, the recording can only be closed.
 */
UNSPOOL_API struct unspool_error *unspool_add(struct unspool_recording *recording,
					      const char *path);

/**
 * The same for a descriptor, which is read from where it stands. The library uses a duplicate, so
 * you may close yours. Messages call the input `name`, which may be NULL.
 */
UNSPOOL_API struct unspool_error *unspool_add_fd(struct unspool_recording *recording, int fd,
						 const char *name);

/** The same for bytes in memory, which are copied. */
UNSPOOL_API struct unspool_error *unspool_add_memory(struct unspool_recording *recording,
						     const void *data, size_t size,
						     const char *name);

/**
 * From now on, each call that would read the recording only checks its options and joins a list,
 * for unspool_run(). Its stream, and all that its options point to, have to last until then.
 * unspool_diff() and unspool_watch() cannot join.
 */
UNSPOOL_API void unspool_gather(struct unspool_recording *recording);

/**
 * Reads the recording once for all the calls that were gathered. Each gives what it would alone.
 * The first failure ends them all.
 */
UNSPOOL_API struct unspool_error *unspool_run(struct unspool_recording *recording);

/**
 * Makes the call that is reading or adding to the recording fail soon, and any later one too, with
 * UNSPOOL_ERROR_STOPPED and ECANCELED. Until the close, any thread may call it, and so may a signal
 * handler.
 */
UNSPOOL_API void unspool_cancel(struct unspool_recording *recording);

/** Accepts NULL. */
UNSPOOL_API void unspool_close(struct unspool_recording *recording);

enum unspool_frame_flags {
	UNSPOOL_FRAME_INLINED = 1 << 0, /**< Into the next frame. */
	UNSPOOL_FRAME_KERNEL = 1 << 1,
	UNSPOOL_FRAME_JIT = 1 << 2,
	UNSPOOL_FRAME_UNNAMED = 1 << 3, /**< `name` is "[module]+0xOFFSET". */
	UNSPOOL_FRAME_MARKER = 1 << 4,	/**< No code, but a note such as "[stitched]". */
};

/** The strings are as the files had them, and live until the recording is closed. */
struct unspool_frame {
	const char *name;
	const char *module; /**< Its recorded path. */
	const char *file;   /**< NULL if unknown or not asked for. */
	uint64_t address;   /**< At run time; of a caller, its return address. */
	uint64_t offset;    /**< The same place within the module. */
	uint32_t line;
	uint32_t flags;
	const char *build_id; /**< Of its module, in hexadecimal; NULL if unknown. */
};

struct unspool_label {
	const char *key, *value;
};

struct unspool_sample {
	const char *event, *comm;
	/** NULL if the stack is all there; else a word for why not, as `unspool doctor` uses it. */
	const char *truncated;
	const struct unspool_frame *const *frames; /**< Innermost first. */
	size_t frame_count;
	uint64_t time;	       /**< In nanoseconds; 0 if unknown. */
	uint64_t weight;       /**< Its period, which is in nanoseconds for a clock; or else 1. */
	int32_t pid, tid, cpu; /**< -1 if unknown. */
	/**
	 * Samples with the same id have the same frames, but for `address`. It is also an index
	 * into the `nodes` of a profile from the same read.
	 */
	uint32_t stack_id;
	uint64_t count; /**< How many samples it stands for, which `weight` already allows for. */
	const struct unspool_label *labels; /**< Their strings live until the callback returns. */
	size_t label_count;
};

/** Later releases may add kinds. */
enum unspool_process_event_kind {
	UNSPOOL_PROCESS_FORK = 1, /**< A new thread, or a process if `pid` is not `parent_pid`. */
	UNSPOOL_PROCESS_EXEC = 2,
	UNSPOOL_PROCESS_RENAME = 3,
	UNSPOOL_PROCESS_MAP = 4,
	UNSPOOL_PROCESS_UNMAP = 5,
	UNSPOOL_PROCESS_EXIT = 6,
};

struct unspool_process_event {
	const char *name; /**< The new command name, or the mapped path; else NULL. */
	uint64_t time;
	uint64_t start, size, offset;	/**< Of a map. */
	int32_t pid, tid;		/**< `pid` is -1 for a map of the kernel. */
	int32_t parent_pid, parent_tid; /**< Of a fork; else -1. */
	uint32_t kind;
};

enum unspool_read_flags {
	UNSPOOL_READ_LINES = 1 << 0, /**< Fill in files and lines, which takes longer. */
};

/**
 * Either callback may be NULL. They come in time order, on the calling thread, and their argument
 * lives until they return. One that returns non-zero ends the read with UNSPOOL_ERROR_STOPPED.
 */
struct unspool_read_opts {
	size_t size;
	uint64_t flags;
	int (*sample)(void *context, const struct unspool_sample *sample);
	int (*process)(void *context, const struct unspool_process_event *event);
	void *context;
};

/** Uses the recording up. Merged recordings come one after another. */
UNSPOOL_API struct unspool_error *unspool_read(struct unspool_recording *recording,
					       const struct unspool_read_opts *opts);

#endif
