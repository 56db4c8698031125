// What the dynamic section says of how a library comes to be loaded.
#pragma once

#include "binary/elf/elf.h"

// Whether `elf` is linked to `library`, so that the loader keeps that for as long as `elf`.
bool elf_needs(const struct elf *elf, const struct elf *library);
// Whether it is a program, or a library that dlclose() leaves in place.
bool elf_is_never_unloaded(const struct elf *elf);
