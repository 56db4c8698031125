// The descriptors that we were started with, and the paths that stand for them.
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

#define MAX_LINKS 40 // as in the kernel

// Reads and writes fail on an O_PATH descriptor as on a closed one, and exec closes it again.
void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_PATH | O_CLOEXEC) < 0 &&
		    open("/", O_PATH | O_CLOEXEC) < 0)
			exit(STATUS_FAILED);
}

// `folder` has no links in it.
static int descriptor_in(const char *folder, const char *name)
{
	char self[PATH_MAX];
	if (fnmatch("/proc/+([0-9])?(/task/+([0-9]))/fd", folder, FNM_EXTMATCH) != 0 ||
	    fnmatch("+([0-9])", name, FNM_EXTMATCH) != 0)
		return NO_DESCRIPTOR;
	if (!realpath("/proc/self", self) || strncmp(folder, self, strlen(self)) != 0 ||
	    folder[strlen(self)] != '/')
		return FOREIGN_DESCRIPTOR;
	long number = strtol(name, NULL, 10);
	return number < INT_MAX ? (int)number : INT_MAX;
}

// realpath() would go on through /proc/self/fd/N to the file, so the last links are followed here.
int named_descriptor(const char *path)
{
	if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	char step[2 * PATH_MAX], folder[PATH_MAX], link[PATH_MAX];
	snprintf(step, sizeof step, "%s", path);
	for (int links = 0; links < MAX_LINKS; links++) {
		ssize_t size = readlink(step, link, sizeof link - 1);
		char *slash = strrchr(step, '/');
		if (slash)
			*slash = '\0';
		if (!realpath(!slash ? "." : *step ? step : "/", folder))
			break;
		int fd = descriptor_in(folder, slash ? slash + 1 : step);
		if (fd != NO_DESCRIPTOR || size <= 0)
			return fd;
		link[size] = '\0';
		snprintf(step, sizeof step, "%s/%s", *link == '/' ? "" : folder, link);
	}
	return NO_DESCRIPTOR;
}

bool is_standard_output(const char *path)
{
	return named_descriptor(path) == STDOUT_FILENO;
}

bool is_stream(const char *path)
{
	struct stat file;
	return named_descriptor(path) != NO_DESCRIPTOR ||
	       (stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

// All that we open ourselves is close-on-exec, and nothing that we inherited can be.
static bool is_inherited_for_writing(int fd)
{
	return fcntl(fd, F_GETFD) == 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

FILE *open_stream(const char *path)
{
	int fd = named_descriptor(path);
	if (fd < 0)
		return fopen(path, fd == FOREIGN_DESCRIPTOR ? "ae" : "we");
	if (!is_inherited_for_writing(fd)) {
		errno = EBADF;
		return NULL;
	}
	if (fd == STDOUT_FILENO)
		return stdout;
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return copy < 0 ? NULL : fdopen(copy, "w");
}
