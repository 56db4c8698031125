#include "binary/find/roots.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_LINKS 40 // The kernel follows as many.

size_t process_root_length(const char *path)
{
	if (!starts_with(path, "/proc/"))
		return 0;
	const char *number = path + strlen("/proc/"), *rest = number + strspn(number, "0123456789");
	return rest > number && starts_with(rest, "/root/") ? rest - path + strlen("/root") : 0;
}

// openat2() can do this, but older kernels, emulators and many sandboxes lack it.
char *resolve_in_root(const char *path, size_t root_length)
{
	char done[PATH_MAX], pending[PATH_MAX], target[PATH_MAX];
	if (strlen(path) >= PATH_MAX)
		return NULL;
	memcpy(done, path, root_length);
	size_t length = root_length, links = 0;
	const char *rest = strcpy(pending, path + root_length);
	while (*(rest += strspn(rest, "/"))) {
		size_t parent = length, size = strcspn(rest, "/");
		length += snprintf(done + length, PATH_MAX - length, "/%.*s", (int)size, rest);
		rest += size;
		if (length >= PATH_MAX)
			return NULL;
		if (same_string(done + parent, "/.") || same_string(done + parent, "/..")) {
			const char *slash = memrchr(done + root_length, '/', parent - root_length);
			length = size == 2 && slash ? (size_t)(slash - done) : parent;
			continue;
		}
		ssize_t target_size = readlink(done, target, sizeof target);
		if (target_size < 0 && errno == EINVAL) // It is no link.
			continue;
		if (target_size <= 0 || ++links > MAX_LINKS ||
		    target_size + strlen(rest) >= PATH_MAX)
			return NULL;
		strcpy(target + target_size, rest);
		rest = strcpy(pending, target);
		length = target[0] == '/' ? root_length : parent;
	}
	return memory_format("%.*s", (int)length, done);
}
