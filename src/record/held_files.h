// Opens the file of a map at once, before it can be deleted or its container goes away.
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "model/event.h"

struct hash_set {
	VEC(uint64_t) hashes;
	struct table table;
};

// Returns -1 if the map has no file, or if that is gone.
int open_mapped_file(int32_t pid, const struct map *map);
// Opens the file of a map, unless `held` says that it is open already. Returns -1 if it does not.
int hold_file(struct hash_set *held, int32_t pid, const struct map *map);
// This tells the vDSO of a 32-bit process under a 64-bit kernel.
bool is_32_bit_vdso(const struct map *map);
void hash_set_free(struct hash_set *set);
