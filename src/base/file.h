// Getting at the bytes of files. Paths may come from a recording, so nothing here blocks on a FIFO
// or opens a device unless it says so. Functions return 0 or an errno value.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

struct mapped_file {
	struct bytes bytes;
	uint64_t device, inode;
	int64_t modified; // seconds since 1970
	struct own_mapping *registered;
};

// Opens a regular file for reading; EINVAL if the path is anything else.
int file_open_regular(const char *path, int *fd) MUST_CHECK;

// Maps a regular file read-only, and keeps no descriptor.
int file_map(const char *path, struct mapped_file *file) MUST_CHECK;
int file_map_descriptor(int fd, struct mapped_file *file) MUST_CHECK;
// Accepts a zeroed one.
void file_unmap(struct mapped_file *file);

// Gives back the resident pages of part of a mapped file. They stay readable.
void file_drop_pages(struct bytes part);

// Appends a whole regular file, also one that cannot be mapped, as under /proc.
int file_read(const char *path, struct text *contents) MUST_CHECK;
// The same for a path that the user typed, which may be a pipe.
int file_read_any(const char *path, struct text *contents) MUST_CHECK;

// Makes a file with no name under $TMPDIR.
int file_make_temporary(int *fd) MUST_CHECK;
int file_write_all(int fd, const void *data, size_t size) MUST_CHECK;

// For CLEANUP. Accepts -1.
void file_close(const int *fd);

static inline struct bytes text_bytes(const struct text *text)
{
	return (struct bytes){ (const uint8_t *)text->at, text->size };
}
