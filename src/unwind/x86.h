// The instructions of x86-64 and i386, which differ too little for two decoders.
#pragma once

#include "unwind/path.h"

// `columns` has the DWARF number for each register as instructions encode it.
struct transfer x86_run(struct path *path, struct cursor *code, const uint8_t *columns);
