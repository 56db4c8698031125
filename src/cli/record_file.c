#include "cli/record_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_being_recorded(const char *path)
{
	struct flock lock = { .l_type = F_RDLCK };
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return false;
	bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	close(fd);
	return is_locked;
}

// Neither the lock nor the watch is to be had everywhere, and a recording goes ahead without them.
static void guard(struct record_file *output)
{
	fcntl(fileno(output->file), F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	output->watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (output->watch > 0)
		inotify_add_watch(output->watch, output->temporary, IN_CLOSE_WRITE);
}

// `cp` and a shell's `>` write in place, so the file still looks like ours.
static bool had_other_writer(const struct record_file *output)
{
	struct inotify_event event;
	return output->watch > 0 && read(output->watch, &event, sizeof event) > 0 &&
	       event.mask & IN_CLOSE_WRITE;
}

// Only its owner may read it, as it shows where the kernel and programs lie in memory.
int create_record_file(struct record_file *output)
{
	if (is_stream(output->path)) {
		output->file = open_stream(output->path);
	} else if (is_being_recorded(output->path)) {
		print_message("another recording is being written to %s; choose a name with -o",
			      output->path);
		return STATUS_FAILED;
	} else {
		output->file = create_beside(output->path, &output->target, &output->temporary);
	}
	if (!output->file)
		return cannot_write(output->path);
	if (output->target)
		guard(output);
	return STATUS_DONE;
}

static bool rename_if_free(const char *from, const char *to)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return true;
	if (errno != EINVAL && errno != ENOSYS) // NFS lacks the flag
		return false;
	if (access(to, F_OK) != 0)
		return rename(from, to) == 0;
	errno = EEXIST;
	return false;
}

// If a recorder that started with us has won the name, ours goes on under its temporary one.
int place_record_file(struct record_file *output)
{
	if (!output->temporary)
		return STATUS_DONE;
	if (!is_being_recorded(output->target) &&
	    !((output->spares_others || rotate_recordings(output->target, &output->displaced)) &&
	      rename_if_free(output->temporary, output->target)) &&
	    errno != EEXIST && errno != ENOENT)
		return cannot_write(output->path);
	free(output->temporary);
	output->temporary = NULL;
	return STATUS_DONE;
}

static bool copy_file(int from, off_t size, int to)
{
	for (off_t at = 0; at < size;)
		if (sendfile(to, from, &at, size - at) <= 0)
			return false;
	return true;
}

static int report_elsewhere(const struct record_file *output, const char *place)
{
	print_message("%s was moved or taken while recording; this recording is in %s",
		      output->path, place ? place : "a file of another name");
	return STATUS_FAILED;
}

// A deleted file cannot be linked again, but it can still be read.
static int restore_deleted(const struct record_file *output, off_t size)
{
	char *target = NULL, *name = NULL;
	FILE *copy = create_beside(output->target, &target, &name);
	bool is_copied = copy && copy_file(fileno(output->file), size, fileno(copy));
	is_copied = copy && fclose(copy) == 0 && is_copied;
	int status = STATUS_DONE;
	if (!is_copied) {
		print_message("%s was deleted while recording, and cannot be written again: %s",
			      output->path, strerror(errno));
		status = STATUS_FAILED;
		if (name)
			unlink(name);
	} else if (!rename_if_free(name, output->target)) {
		status = report_elsewhere(output, name);
	}
	free(name);
	free(target);
	return status;
}

bool is_record_file_in_place(const struct record_file *output)
{
	struct stat ours, named;
	return output->target && fstat(fileno(output->file), &ours) == 0 &&
	       stat(output->target, &named) == 0 && named.st_dev == ours.st_dev &&
	       named.st_ino == ours.st_ino;
}

int confirm_record_file(struct record_file *output)
{
	struct stat ours;
	if (had_other_writer(output)) {
		print_message("another program wrote to %s while recording, so it may be damaged",
			      output->path);
		return STATUS_FAILED;
	}
	if (!output->target || is_record_file_in_place(output))
		return STATUS_DONE;
	if (fstat(fileno(output->file), &ours) != 0)
		return cannot_write(output->path);
	if (!ours.st_nlink)
		return restore_deleted(output, ours.st_size);
	char *link = formatted("/proc/self/fd/%d", fileno(output->file));
	char *place = realpath(link, NULL);
	int status = report_elsewhere(output, place);
	free(place);
	free(link);
	return status;
}

int close_record_file(struct record_file *output, int status, bool has_samples)
{
	if (output->file && output->file != stdout && fclose(output->file) != 0 &&
	    status == STATUS_DONE)
		status = cannot_write(output->path);
	if (output->temporary)
		unlink(output->temporary);
	if (output->watch > 0)
		close(output->watch);
	settle_displaced(output->displaced, status == STATUS_DONE && has_samples);
	free(output->temporary);
	free(output->target);
	return status;
}
