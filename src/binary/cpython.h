// Which CPython a file is, and where its structs have their fields. Only its dynamic symbols and
// their initial values are read, so this is quick, and works before the process has set itself up.
#pragma once

#include "binary/elf/elf.h"
#include "model/python_frames.h"

#define CPYTHON_OLDEST_MINOR 9
#define CPYTHON_NEWEST_MINOR 15

enum cpython_kind {
	CPYTHON_NOT, // It is no interpreter, though it may link to one.
	CPYTHON_READABLE,
	CPYTHON_UNKNOWN_VERSION,
	CPYTHON_FREE_THREADED,
	CPYTHON_UNKNOWN_BUILD, // It is a 32-bit one, or traces references.
};

// Its addresses are the file's.
struct cpython {
	enum cpython_kind kind;
	uint64_t version; // It is laid out as PY_VERSION_HEX, and is 0 before 3.9.
	uint64_t evaluator_start, evaluator_end;
	struct python_layout layout; // This is set if it is readable.
};

// Tells whether a file is worth a look.
bool cpython_may_be_at(const char *path);
struct cpython cpython_identify(const struct elf *elf);
// Takes the start of _PyRuntime, which from 3.13 describes the structs. False if it makes no sense.
bool cpython_layout_for(unsigned minor, struct bytes runtime, struct python_layout *layout);
