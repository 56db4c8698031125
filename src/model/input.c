#include "model/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "model/private.h"
#include "source/formats.h"

#define MAX_DAMAGE_REPORTS 5
#define MAX_BLIND_SPOTS 16

static const struct input_format *const formats[] = {
	&packed_format, // a kind of perf.data, so it goes first
	&perf_format,	&sysprof_format, &pmclog_format, &folded_format,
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
	input->bytes_total = input->stream.file.bytes.size;
	return NULL;
}

// The command that would expand the file, or NULL.
static const char *decompressor_for(struct bytes head)
{
	if (bytes_start_with(head, "\x1f\x8b", 2))
		return "zcat";
	if (bytes_start_with(head, "\x28\xb5\x2f\xfd", 4))
		return "zstdcat";
	return bytes_start_with(head, "\3757zXZ", 5) ? "xzcat" : NULL;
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
	struct bytes head = stream_peek(&input->stream, INPUT_HEAD_SIZE);
	if (input->stream.failure)
		return error_system(input->stream.failure, "%s", input->name);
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
	if (decompressor_for(head))
		return error_new(
			UNSPOOL_ERROR_INPUT,
			"%s: is compressed; pipe it in, as in `%s FILE | unspool report -`",
			input->name, decompressor_for(head));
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

void input_close(struct input *input)
{
	if (!input)
		return;
	if (input->format)
		input->format->close(input);
	stream_close(&input->stream);
	vec_for_each(file, &input->origin.embedded)
		vec_free(&file->symbols);
	vec_free(&input->origin.embedded);
	vec_free(&input->event_types);
	vec_free(&input->counters);
	vec_free(&input->facts);
	vec_free(&input->environment);
	vec_free(&input->blind_spots);
	strings_free(&input->strings);
	free(input);
}

static const char *describe_fault(struct text *message, const char *file, uint64_t offset,
				  const char *format, va_list arguments)
{
	text_format(message, "%s: at offset %" PRIu64 ": ", file, offset);
	text_format_list(message, format, arguments);
	return text_string(message) ? message->at : file;
}

struct unspool_error *input_error(const struct input *input, uint64_t offset, const char *format,
				  ...)
{
	CLEANUP(text_free) struct text message = { 0 };
	va_list arguments;
	va_start(arguments, format);
	const char *fault = describe_fault(&message, input->name, offset, format, arguments);
	va_end(arguments);
	return error_new(UNSPOOL_ERROR_INPUT, "%s", fault);
}

static void report_damage(struct input *input, const char *file, uint64_t offset,
			  const char *format, va_list arguments)
{
	CLEANUP(text_free) struct text message = { 0 };
	if (++input->damage.places <= MAX_DAMAGE_REPORTS)
		notify_warning(input->notifier, "%s",
			       describe_fault(&message, file, offset, format, arguments));
	else if (input->damage.places == MAX_DAMAGE_REPORTS + 1)
		notify_warning(input->notifier, "%s: there is more damage, which is not listed",
			       input->name);
}

void input_damaged(struct input *input, const char *file, uint64_t offset, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	input->damage.is_unmeasured = true;
	report_damage(input, file, offset, format, arguments);
	va_end(arguments);
}

void input_skipped(struct input *input, const char *file, uint64_t offset, uint64_t size,
		   const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	uint64_t *read = &input->damage.of_bytes, total = input->bytes_total;
	uint64_t inside = MIN(size, total - MIN(offset, total));
	if (inside)
		*read = MAX(*read ? *read : total, inside + 1) - inside;
	input->damage.skipped_bytes = saturating_add(input->damage.skipped_bytes, size);
	report_damage(input, file, offset, format, arguments);
	va_end(arguments);
}

void input_add_blind_spot(struct input *input, const char *text)
{
	text = strings_intern(&input->strings, text);
	vec_for_each(known, &input->blind_spots)
		if (*known == text)
			return;
	if (text && input->blind_spots.count < MAX_BLIND_SPOTS &&
	    vec_push(&input->blind_spots, text))
		notify_warning(input->notifier, "%s: %s", input->name, text);
}

const char *input_keep_string(struct input *input, struct bytes text)
{
	uint32_t number =
		text.size ? strings_add_sized(&input->strings, (const char *)text.at, text.size)
			  : NONE;
	return number == NONE ? "" : strings_at(&input->strings, number);
}

void input_add_fact(struct input *input, const char *key, const char *value)
{
	value = value && *value ? strings_intern(&input->strings, value) : NULL;
	if (!value)
		return;
	struct fact fresh = { key, value, public_part_of_fact(input, key, value) };
	vec_for_each(fact, &input->facts) {
		if (same_string(fact->key, key)) {
			*fact = fresh;
			return;
		}
	}
	(void)vec_push(&input->facts, fresh);
}

void input_add_date(struct input *input, uint64_t seconds)
{
	time_t time = (time_t)seconds;
	struct tm parts;
	char date[64];
	if (seconds && gmtime_r(&time, &parts) && strftime(date, sizeof date, "%FT%TZ", &parts))
		input_add_fact(input, "date", date);
}

const unaligned_u64 *swapped_words(struct bytes words, struct arena *arena)
{
	uint64_t *copy = arena_alloc(arena, words.size);
	struct cursor c = cursor_over(words, true);
	for (size_t i = 0; copy && c.left >= sizeof *copy; i++)
		copy[i] = take_u64(&c);
	return copy;
}
