// Libraries that a zip stores uncompressed and aligned to pages, so that they run from there, as
// those of an Android app do.
#pragma once

#include "binary/elf/elf.h"

// Whether a file of that name may hold several libraries.
bool is_zip_path(const char *path);
// The library whose code is mapped from `offset` of the zip; NULL if there is none.
struct elf *elf_open_in_zip(const char *path, uint64_t offset);
