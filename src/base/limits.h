// Bounds on what untrusted input can make us do. Each is well above real use; docs/limits.md says
// what happens past it.
#pragma once

#include "base/util.h"

// Frames in one stack. A full 64 KiB dump of 8-byte frames is half of this.
#define LIMIT_STACK_DEPTH 16384
// Frames in a stack that comes ready-made, in which inlined calls and markers may be frames too.
#define LIMIT_RESOLVED_DEPTH ((size_t)1 << 20)
// Inlined calls at one address.
#define LIMIT_INLINE_DEPTH 256
// Levels of DWARF entries inside one another.
#define LIMIT_NESTING 1024
// Operations run for one DWARF expression.
#define LIMIT_EXPRESSION_STEPS 1000
// Bytes in a name, before and after demangling.
#define LIMIT_NAME_LENGTH (64 * KIB)
// What a compressed input may expand to: this much, and so many times its size. Formats that are
// slow to parse get less.
#define LIMIT_INPUT_EXPANSION_BASE GIB
#define LIMIT_INPUT_EXPANSION_RATIO 2048
// How far back its compression may refer, which is what expanding it costs in memory.
#define LIMIT_COMPRESSION_WINDOW (256 * MIB)
// How often it may have been compressed. A pprof file has been once before anyone sends it.
#define LIMIT_COMPRESSION_LAYERS 2
// Bytes that one compressed section or file may expand to.
#define LIMIT_DECOMPRESSED_SIZE (4 * GIB)
// What all that is compressed in a file may expand to: this much, and so many times its size.
#define LIMIT_EXPANSION_BASE (32 * MIB)
#define LIMIT_EXPANSION_RATIO 128
// Likewise, the bytes that may be read and kept to make tables of a binary's DWARF.
#define LIMIT_DWARF_WORK_BASE (256 * MIB)
#define LIMIT_DWARF_WORK_RATIO 256
// Bytes of a text file that has to be read rather than mapped.
#define LIMIT_TEXT_FILE_SIZE GIB
// Bytes of piped or decompressed records kept waiting for their turn in time order.
#define LIMIT_REORDER_BYTES (512 * MIB)
// Labels on one sample.
#define LIMIT_LABELS 64
// Events in one recording.
#define LIMIT_EVENT_TYPES 65536
#define LIMIT_THREADS 256
