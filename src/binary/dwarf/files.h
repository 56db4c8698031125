// Gives the DWARF reader the sections of an ELF file, and of the .dwo, .dwp and dwz files that
// these refer to.
#pragma once

#include "binary/dwarf/dwarf.h"
#include "binary/elf/elf.h"

struct finder;

// `debug` has the debug information of `program`, and may be the same file. `budget` starts zeroed,
// and gets what each file allows. All have to outlive the result, which is NULL if memory ran out.
struct dwarf *dwarf_files_open(const struct elf *debug, const struct elf *program,
			       struct finder *finder, struct dwarf_budget *budget);
