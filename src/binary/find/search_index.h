// The files anywhere below some folders, by name and by build id. The folders are listed when the
// first question comes, and their files are opened only for a question by build id. Any number of
// threads may ask.
#pragma once

#include "base/build_id.h"
#include "base/vec.h"

struct finder;
struct search_index;

// The caller frees the array; the strings live as long as the index.
struct found_paths {
	VEC(const char *);
};

// `folders` is NULL-terminated or NULL, and has to outlive the index. `finder` gets the warnings.
// NULL if memory ran out.
struct search_index *search_index_new(const char *const *folders, struct finder *finder);
// Accepts NULL.
void search_index_free(struct search_index *index);

// The files with the last part of `path` as their name; first those that have most of it. A kernel
// module's name matches however it is compressed, and with dashes for underscores.
struct found_paths search_by_name(struct search_index *index, const char *path);
struct found_paths search_by_build_id(struct search_index *index, const struct build_id *id);
