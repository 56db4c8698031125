// libunspool turns profiler recordings into named call stacks. This header brings in all of it.
//
// Structs that the caller fills in start with `size`, which is their sizeof as the caller compiled
// it. Later releases only add fields at the end, and a field that is zero means the default, so
// zero the whole struct first. Structs that the library fills in grow in the same way.
//
// The library never prints, exits or installs signal handlers, and has no global state: different
// handles may be used from different threads at once.
#ifndef UNSPOOL_UNSPOOL_H
#define UNSPOOL_UNSPOOL_H

#include <unspool/error.h>
#include <unspool/output.h>
#include <unspool/recording.h>

/** The library's version, such as "1.0.0". */
UNSPOOL_API const char *unspool_version(void);

#endif
