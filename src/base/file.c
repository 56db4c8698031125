#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/own_mappings.h"

void file_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

int file_open_regular(const char *path, int *fd)
{
	struct stat status;
	*fd = -1;
	// Look first: merely opening some devices has effects.
	if (stat(path, &status) != 0)
		return errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return *fd < 0 ? memory_note_if_exhausted(errno) : 0;
}

int file_map_descriptor(int fd, struct mapped_file *file)
{
	struct stat status;
	*file = (struct mapped_file){ 0 };
	if (fstat(fd, &status) != 0)
		return errno;
	if (!S_ISREG(status.st_mode))
		return EINVAL;
	if (status.st_size) {
		void *at = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
		if (at == MAP_FAILED)
			return memory_note_if_exhausted(errno);
		file->bytes = (struct bytes){ at, status.st_size };
		file->registered = own_mapping_add(file->bytes);
		if (!file->registered) {
			file_unmap(file);
			return ENOMEM;
		}
	}
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->modified = status.st_mtime;
	return 0;
}

int file_map(const char *path, struct mapped_file *file)
{
	CLEANUP(file_close) int fd = -1;
	*file = (struct mapped_file){ 0 };
	int failure = file_open_regular(path, &fd);
	return failure ? failure : file_map_descriptor(fd, file);
}

void file_unmap(struct mapped_file *file)
{
	own_mapping_remove(file->registered);
	if (file->bytes.size)
		munmap((void *)file->bytes.at, file->bytes.size);
	*file = (struct mapped_file){ 0 };
}

void file_drop_pages(struct bytes part)
{
	size_t into_page = (uintptr_t)part.at & (getpagesize() - 1);
	if (part.size)
		madvise((void *)(part.at - into_page), part.size + into_page, MADV_DONTNEED);
}

static int read_to_end(int fd, struct text *contents)
{
	char buffer[64 * KIB];
	struct stat status;
	if (fstat(fd, &status) == 0 && (uint64_t)status.st_size > LIMIT_TEXT_FILE_SIZE)
		return EFBIG;
	while (contents->size <= LIMIT_TEXT_FILE_SIZE && !contents->failure) {
		ssize_t size = read(fd, buffer, sizeof buffer);
		if (size == 0)
			return 0;
		if (size > 0)
			text_add(contents, buffer, size);
		else if (errno != EINTR)
			return errno;
	}
	return contents->failure ? contents->failure : EFBIG;
}

int file_read(const char *path, struct text *contents)
{
	CLEANUP(file_close) int fd = -1;
	int failure = file_open_regular(path, &fd);
	return failure ? failure : read_to_end(fd, contents);
}

int file_read_any(const char *path, struct text *contents)
{
	CLEANUP(file_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? errno : read_to_end(fd, contents);
}

int file_make_temporary(int *fd)
{
	const char *folder = getenv("TMPDIR");
	AUTO_FREE char *path =
		memory_format("%s/unspool-XXXXXX", folder && *folder ? folder : "/tmp");
	*fd = path ? mkostemp(path, O_CLOEXEC) : -1;
	if (*fd < 0)
		return path ? errno : ENOMEM;
	unlink(path);
	return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		ssize_t written = write(fd, at, size);
		if (written < 0 && errno != EINTR)
			return errno;
		at += MAX(written, 0);
		size -= MAX(written, 0);
	}
	return 0;
}
