#include "model/input.h"

#include <inttypes.h>

#include "model/private.h"
#include "model/wall_time.h"

#define MAX_DAMAGE_REPORTS 5
#define MAX_BLIND_SPOTS 16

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
	vec_free(&input->labels);
	vec_free(&input->blind_spots);
	name_table_free(&input->names);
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
	if (seconds)
		input_add_fact(input, "date", utc_time_text(seconds).text);
}

const unaligned_u64 *swapped_words(struct bytes words, struct arena *arena)
{
	uint64_t *copy = arena_alloc(arena, words.size);
	struct cursor c = cursor_over(words, true);
	for (size_t i = 0; copy && c.left >= sizeof *copy; i++)
		copy[i] = take_u64(&c);
	return copy;
}
