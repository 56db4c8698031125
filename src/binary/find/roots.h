// Paths below the root of another system: a sysroot, a guest's or a container's.
#pragma once

#include <stddef.h>

// Follows the links in `path` as if its first `root_length` bytes were "/", so that neither an
// absolute link nor ".." leads out. The caller frees the result. NULL if there is no such file.
char *resolve_in_root(const char *path, size_t root_length);

// The length of the "/proc/PID/root" that `path` starts with; 0 if it does not.
size_t process_root_length(const char *path);
