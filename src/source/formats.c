#include "source/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
	const struct input_format *format;
	// The limits on expanding a compressed file are divided by these, since it is gone through
	// before any budget applies. Text shrinks far more than tables do.
	unsigned cost_of_size, cost_of_ratio;
} formats[] = {
	{ &packed_format, 1, 1 }, // a kind of perf.data, so it goes first
	{ &perf_format, 1, 1 },	   { &sysprof_format, 2, 4 }, { &pmclog_format, 2, 4 },
	{ &pprof_format, 16, 32 }, { &json_format, 16, 16 },  { &perf_script_format, 8, 4 },
	{ &folded_format, 8, 4 },
};

static void note_file_times(struct origin *origin, int fd, const char *path)
{
	struct statx status;
	if (statx(fd, path, AT_EMPTY_PATH, STATX_TYPE | STATX_BTIME | STATX_MTIME, &status) != 0 ||
	    !S_ISREG(status.stx_mode))
		return;
	origin->finished = status.stx_mtime.tv_sec * NS_PER_SECOND + status.stx_mtime.tv_nsec;
	uint64_t made = status.stx_btime.tv_sec * NS_PER_SECOND + status.stx_btime.tv_nsec;
	origin->began = status.stx_mask & STATX_BTIME && made <= origin->finished ? made : 0;
}

static void note_damage(void *context, uint64_t offset, const char *method, const char *fault)
{
	struct input *input = context;
	input_damaged(input, input->name, offset, "the %s data %s", method, fault);
}

static struct unspool_error *open_stream(struct input *input, const char *path)
{
	struct stat status;
	path = strings_intern(&input->strings, path);
	TRY_ALLOC(path);
	if (!same_string(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		input->folder = path;
		path = arena_format(&input->strings.arena, "%s/data", path);
		TRY_ALLOC(path);
		if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
			return error_new(UNSPOOL_ERROR_INPUT,
					 "%s: is a folder, and not one that perf record made",
					 input->folder);
	}
	TRY(stream_open(&input->stream, path));
	input->name = input->stream.name;
	bool is_stdin = same_string(path, "-");
	note_file_times(&input->origin, is_stdin ? STDIN_FILENO : AT_FDCWD, is_stdin ? "" : path);
	return NULL;
}

// Without a byte order mark, it shows in the zeros beside its first ASCII letters.
static bool is_utf16(struct bytes head)
{
	size_t zeros[2] = { 0, 0 }, size = MIN(head.size, 16);
	for (size_t i = 0; i < size; i++)
		zeros[i % 2] += !head.at[i];
	return bytes_start_with(head, "\xff\xfe", 2) || bytes_start_with(head, "\xfe\xff", 2) ||
	       (size >= 6 && MIN(zeros[0], zeros[1]) == 0 && MAX(zeros[0], zeros[1]) == size / 2);
}

static struct unspool_error *open_reader(struct input *input)
{
	stream_expand(&input->stream, note_damage, input);
	input->bytes_total = input->stream.file.bytes.size;
	struct bytes head = stream_peek(&input->stream, INPUT_HEAD_SIZE);
	TRY(stream_error(&input->stream));
	if (!head.size)
		return error_new(UNSPOOL_ERROR_INPUT, "%s: is empty", input->name);
	head.size = MIN(head.size, INPUT_HEAD_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i].format->recognises(head)) {
			input->stream.max_expansion /= formats[i].cost_of_size;
			input->stream.max_ratio /= formats[i].cost_of_ratio;
			input->format = formats[i].format;
			return input->format->open(input);
		}
	}
	if (is_utf16(head))
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`",
				 input->name);
	return input_error(input, 0, "not a recording in any format that unspool reads");
}

static struct unspool_error *open_descriptor(struct input *input, int fd, const char *name)
{
	TRY_ALLOC(input->name = strings_intern(&input->strings, name));
	int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (own < 0)
		return error_system(errno, "%s", name);
	stream_open_descriptor(&input->stream, input->name, own);
	return NULL;
}

// Readers give back the pages behind them, which would wipe the caller's own memory.
static struct unspool_error *open_copy(struct input *input, struct bytes bytes, const char *name)
{
	CLEANUP(file_close) int copy = memfd_create("recording", MFD_CLOEXEC);
	int failure = copy < 0 ? errno : file_write_all(copy, bytes.at, bytes.size);
	if (failure)
		return error_system(failure, "%s: cannot keep a copy", name);
	lseek(copy, 0, SEEK_SET);
	return open_descriptor(input, copy, name);
}

// Goes on from a stream that is open, or has failed to be with `error`.
static struct unspool_error *finish_opening(struct input *input, struct unspool_error *error,
					    const struct notifier *notifier, struct input **out)
{
	input->notifier = notifier;
	if (!error)
		error = open_reader(input);
	if (error)
		input_close(input);
	else
		*out = input;
	return error;
}

struct unspool_error *input_open(const char *path, const struct notifier *notifier,
				 struct input **out)
{
	struct input *input = NEW(struct input);
	TRY_ALLOC(input);
	return finish_opening(input, open_stream(input, path), notifier, out);
}

struct unspool_error *input_open_descriptor(int fd, const char *name,
					    const struct notifier *notifier, struct input **out)
{
	struct input *input = NEW(struct input);
	TRY_ALLOC(input);
	note_file_times(&input->origin, fd, "");
	return finish_opening(input, open_descriptor(input, fd, name), notifier, out);
}

struct unspool_error *input_open_memory(struct bytes bytes, const char *name,
					const struct notifier *notifier, struct input **out)
{
	struct input *input = NEW(struct input);
	TRY_ALLOC(input);
	return finish_opening(input, open_copy(input, bytes, name), notifier, out);
}
