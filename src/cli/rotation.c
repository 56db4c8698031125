// Keeping earlier recordings when a new one takes their name. Only a recording with samples costs
// another its life.
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

#define MAX_EMPTY_SIZE (16 << 20) // a larger file is kept without a look

static int stop_at_sample(void *context, const struct unspool_sample *sample)
{
	(void)context, (void)sample;
	return 1;
}

// What cannot be read to its end is not known to be empty.
static bool is_empty(const char *path)
{
	struct stat file;
	if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > MAX_EMPTY_SIZE)
		return false;
	if (unspool_file_kind_of(path) != UNSPOOL_FILE_PACKED)
		return !file.st_size;
	struct unspool_open_opts options = { .size = sizeof options,
					     .flags = UNSPOOL_NO_DEBUGINFOD,
					     .threads = 1 };
	struct unspool_read_opts reading = { .size = sizeof reading, .sample = stop_at_sample };
	struct unspool_recording *recording;
	struct unspool_error *error = unspool_open(path, &options, &recording);
	if (!error)
		error = unspool_read(recording, &reading);
	bool has_ended = !error;
	unspool_error_free(error);
	unspool_close(recording);
	return has_ended;
}

static bool displace(const char *old, char **displaced)
{
	char *older = formatted("%s.old", old);
	bool is_moved = rename(old, older) == 0;
	if (is_moved)
		*displaced = older;
	else
		free(older);
	return is_moved;
}

bool rotate_recordings(const char *path, char **displaced)
{
	struct stat file;
	*displaced = NULL;
	if (lstat(path, &file) != 0)
		return errno == ENOENT;
	char *old = formatted("%s.old", path);
	bool is_taken = lstat(old, &file) == 0 && !S_ISDIR(file.st_mode) && !is_empty(old);
	bool is_done = is_taken && is_empty(path)
			       ? unlink(path) == 0
			       : (!is_taken || displace(old, displaced)) && rename(path, old) == 0;
	free(old);
	return is_done;
}

void settle_displaced(char *displaced, bool has_new_samples)
{
	if (displaced && has_new_samples)
		unlink(displaced);
	free(displaced);
}
