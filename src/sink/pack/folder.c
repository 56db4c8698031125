#include "sink/pack/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/formats.h"

// Only its owner may read a recording, as it shows where the kernel and programs lie in memory.
struct unspool_error *folder_open(struct unspool_segments *folder)
{
	AUTO_VEC struct segment_list segments = { 0 };
	file_close(&folder->fd);
	folder->fd = -1;
	if ((mkdir(folder->path, S_IRWXU) != 0 && errno != EEXIST) ||
	    (folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    faccessat(folder->fd, ".", W_OK, AT_EACCESS) != 0)
		return error_system(errno, "cannot write segments to %s", folder->path);
	if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
		close(folder->fd);
		folder->fd = -1;
		return error_system(EBUSY, "another recording is being written to %s",
				    folder->path);
	}
	int failure = segments_list(folder->path, &segments);
	if (segments.count)
		folder->next_number = MAX(folder->next_number, vec_last(&segments)->number + 1);
	return failure ? error_system(failure, "cannot list %s", folder->path) : NULL;
}

void folder_close(struct unspool_segments *folder)
{
	file_close(&folder->fd);
	free(folder->path);
}

// Someone may have moved or deleted the folder.
static bool is_in_place(const struct unspool_segments *folder)
{
	struct stat ours, named;
	return fstat(folder->fd, &ours) == 0 && stat(folder->path, &named) == 0 &&
	       ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

// The file's lock tells readers that it is still growing.
struct unspool_error *folder_create(struct unspool_segments *folder, struct segment *segment,
				    FILE **file)
{
	if (!is_in_place(folder))
		TRY(folder_open(folder));
	segment->number = folder->next_number++;
	int fd = openat(folder->fd, segment_name(*segment).text,
			O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return error_system(errno, "cannot make a segment");
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	if ((*file = fdopen(fd, "w")))
		return NULL;
	close(fd);
	folder_withdraw(folder, *segment);
	return error_no_memory();
}

void folder_withdraw(struct unspool_segments *folder, struct segment segment)
{
	unlinkat(folder->fd, segment_name(segment).text, 0);
	folder->next_number = segment.number;
}

// A name alone does not make a file ours.
static bool is_packed(const struct unspool_segments *folder, const char *name)
{
	uint8_t head[INPUT_HEAD_SIZE];
	CLEANUP(file_close)
	int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);
	return size > 0 && packed_format.recognises((struct bytes){ head, size });
}

struct unspool_error *folder_trim(struct unspool_segments *folder)
{
	AUTO_VEC struct segment_list segments = { 0 };
	if (!folder->options.keep || !is_in_place(folder))
		return NULL;
	int failure = segments_list(folder->path, &segments);
	uint64_t total = 0;
	for (size_t i = segments.count; i--;) {
		struct segment_name name = segment_name(segments.at[i]);
		struct stat status;
		if (fstatat(folder->fd, name.text, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		bool is_newest = !total;
		uint64_t sum = saturating_add(total, status.st_size);
		if ((is_newest || sum > folder->options.keep) && !is_packed(folder, name.text))
			continue;
		total = sum;
		if (!is_newest && total > folder->options.keep &&
		    unlinkat(folder->fd, name.text, 0) != 0 && errno != ENOENT)
			failure = errno;
	}
	return failure ? error_system(failure, "cannot delete old segments in %s", folder->path)
		       : NULL;
}
