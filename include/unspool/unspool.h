// libunspool turns profiler recordings into named call stacks. This header brings in all of it.
//
// Structs that the caller fills in start with `size`, which is their sizeof as the caller compiled
// it. Later releases only add fields at the end, and a field that is zero means the default, so
// zero the whole struct first. A field or a flag that the library does not know is refused. Structs
// that the library fills in grow in the same way, so reach them only through its pointers.
//
// The library never prints, exits or installs signal handlers, and has no global state: different
// handles may be used from different threads at once.
#ifndef UNSPOOL_UNSPOOL_H
#define UNSPOOL_UNSPOOL_H

#include <unspool/annotate.h>
#include <unspool/diff.h>
#include <unspool/doctor.h>
#include <unspool/error.h>
#include <unspool/live.h>
#include <unspool/output.h>
#include <unspool/pack.h>
#include <unspool/recording.h>
#include <unspool/script.h>
#include <unspool/stacktrace.h>
#include <unspool/symbolize.h>
#include <unspool/trace.h>
#include <unspool/unwind.h>

/** The library's version, such as "1.0.0". */
UNSPOOL_API const char *unspool_version(void);

/**
 * Recordings and binaries are mapped, so if one shrinks while it is read, the process gets SIGBUS.
 * A handler may call this with the signal's `si_addr`. If that is in a read-only mapping, the rest
 * of the mapping becomes zeros, which the library treats as damage, and the file's path is stored.
 * The result is then non-zero, and the handler can return. Async-signal-safe.
 */
UNSPOOL_API int unspool_survive_bus_error(const void *address, char *path, size_t path_size);

#endif
