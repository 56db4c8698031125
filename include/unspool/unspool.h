// libunspool turns profiler recordings into named call stacks. This header brings in all of it.
//
// Structs that the caller fills in start with `size`, which is their sizeof as the caller compiled
// it. Later releases only add fields at the end, and a field that is zero means the default, so
// zero the whole struct first. A field or a flag that the library does not know is refused. Structs
// that the library fills in grow in the same way, so reach them only through its pointers.
//
// The library never prints, exits or installs signal handlers. Handles share no settings or caches,
// so different ones may be used from different threads at once.
#ifndef UNSPOOL_UNSPOOL_H
#define UNSPOOL_UNSPOOL_H

#include <unspool/annotate.h>
#include <unspool/diff.h>
#include <unspool/doctor.h>
#include <unspool/error.h>
#include <unspool/live.h>
#include <unspool/output.h>
#include <unspool/pack.h>
#include <unspool/profile.h>
#include <unspool/push.h>
#include <unspool/recording.h>
#include <unspool/samples.h>
#include <unspool/script.h>
#include <unspool/segments.h>
#include <unspool/stacktrace.h>
#include <unspool/symbolize.h>
#include <unspool/trace.h>
#include <unspool/unwind.h>

/** The library's version, such as "1.0.0". */
UNSPOOL_API const char *unspool_version(void);

/** Each kind is a bit, so that a set of them is a mask. Later releases may add kinds. */
enum unspool_file_kind {
	UNSPOOL_FILE_OTHER = 0, /**< Text, folded stacks too; or no readable regular file. */
	UNSPOOL_FILE_ELF = 1 << 0,
	UNSPOOL_FILE_PACKED = 1 << 1,
	UNSPOOL_FILE_PERF = 1 << 2, /**< Also any part of a recording that is a folder. */
	UNSPOOL_FILE_SYSPROF = 1 << 3,
	UNSPOOL_FILE_HWPMC = 1 << 4,
	UNSPOOL_FILE_INTEL_PT = 1 << 5, /**< Bare packets. */
};

/** What a file is, by its first bytes once decompressed: ask this before writing over it. */
UNSPOOL_API enum unspool_file_kind unspool_file_kind_of(const char *path);

/**
 * Recordings and binaries are mapped, so if one shrinks while it is read, the process gets SIGBUS.
 * A handler may call this with the signal's `si_addr`. If that is in a file that the library
 * mapped, the rest of the mapping becomes zeros, which the library treats as damage, and the file's
 * path is stored. The result is then non-zero, and the handler can return. Any other address gives
 * 0, and nothing is changed. Async-signal-safe.
 */
UNSPOOL_API int unspool_survive_bus_error(const void *address, char *path, size_t path_size);

#endif
