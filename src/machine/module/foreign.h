// Finding files whose recorded path means something else on this machine: a container's, or
// FreeBSD's.
#pragma once

#include "machine/module/module.h"

// As finder_find(), for the file of `module`.
enum find_result foreign_find(const struct module *module, struct wanted_file wanted,
			      struct binary **binary);
