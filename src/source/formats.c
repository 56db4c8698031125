#include "source/formats.h"

#include <fcntl.h>
#include <sys/stat.h>

static const struct input_format *const formats[] = {
	&packed_format, // a kind of perf.data, so it goes first
	&perf_format,	&sysprof_format,     &pmclog_format, &pprof_format,
	&json_format,	&perf_script_format, &folded_format,
};

static void note_file_times(struct origin *origin, const char *path)
{
	struct statx status;
	bool is_input = same_string(path, "-");
	if (statx(is_input ? 0 : AT_FDCWD, is_input ? "" : path, AT_EMPTY_PATH,
		  STATX_TYPE | STATX_BTIME | STATX_MTIME, &status) != 0 ||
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
	note_file_times(&input->origin, path);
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
		if (formats[i]->recognises(head)) {
			input->format = formats[i];
			return input->format->open(input);
		}
	}
	if (is_utf16(head))
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`",
				 input->name);
	return input_error(input, 0, "not a recording in any format that unspool reads");
}

struct unspool_error *input_open(const char *path, const struct notifier *notifier,
				 struct input **out)
{
	struct input *input = NEW(struct input);
	TRY_ALLOC(input);
	input->notifier = notifier;
	struct unspool_error *error = open_stream(input, path);
	if (!error)
		error = open_reader(input);
	if (error)
		input_close(input);
	else
		*out = input;
	return error;
}
