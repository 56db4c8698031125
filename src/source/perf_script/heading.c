// A command name can hold anything, so a heading is read outwards from the first field that is
// unmistakable. Bare numbers are told apart by the widths that perf pads them to.
#include "source/perf_script/heading.h"

#include "base/clock.h"

#define ID_WIDTH 5
#define PERIOD_WIDTH 10
#define MIN_UNPADDED_TIME (10000 * NS_PER_SECOND)
#define MAX_COMM_LENGTH 15
// A command name and all fields up to the event have fewer words than this.
#define MAX_WORDS 24

struct word {
	struct bytes text;
	size_t width; // This includes its padding, and not the one blank that parts fields.
};

struct words {
	struct word at[MAX_WORDS];
	size_t count;
};

static struct word take_padded_word(struct cursor *line, size_t *padding)
{
	struct bytes text = take_word(line);
	struct word word = { text, *padding + text.size };
	*padding = line->left ? line->at - text.at - text.size - 1 : 0;
	return word;
}

static const uint8_t *end_of(struct word word)
{
	return word.text.at + word.text.size;
}

static bool parse_number(struct bytes text, uint64_t *number)
{
	struct cursor c = cursor_over(text, false);
	*number = take_decimal(&c);
	return !c.failed && !c.left;
}

static bool take_id(struct cursor *c, int32_t *id)
{
	uint64_t number = take_if_next(c, "-1") ? UINT32_MAX : take_decimal(c);
	*id = number <= INT32_MAX ? (int32_t)number : -1;
	return !c->failed && number <= UINT32_MAX;
}

// One number alone is the thread's, as it is unless -F says otherwise.
static bool parse_ids(struct bytes text, int32_t ids[2])
{
	struct cursor c = cursor_over(text, false);
	ids[0] = -1;
	if (memchr(text.at, '/', text.size) && !(take_id(&c, &ids[0]) && take_if_next(&c, "/")))
		return false;
	return take_id(&c, &ids[1]) && !c.left;
}

static bool parse_cpu(struct bytes text, int32_t *cpu)
{
	struct cursor c = cursor_over(text, false);
	return text.size >= strlen("[000]") && take_if_next(&c, "[") &&
	       (take_if_next(&c, "-01") ? (*cpu = -1) : take_id(&c, cpu)) &&
	       is_text(cursor_rest(&c), "]");
}

static bool is_id_or_cpu(struct word word)
{
	int32_t ids[2];
	return parse_ids(word.text, ids) || parse_cpu(word.text, ids);
}

static bool parse_time(struct bytes text, uint64_t *time)
{
	struct cursor c = cursor_over(text, false);
	uint64_t seconds = take_decimal(&c);
	if (!take_if_next(&c, ".") || c.left > strlen("123456789:"))
		return false;
	size_t digits = c.left - 1;
	uint64_t fraction = take_decimal(&c);
	if (!is_text(cursor_rest(&c), ":") || seconds >= UINT64_MAX / NS_PER_SECOND)
		return false;
	for (; digits < 9; digits++)
		fraction *= 10;
	*time = seconds * NS_PER_SECOND + fraction;
	return true;
}

static bool is_event(struct word word)
{
	return word.text.size > 1 && has_suffix(word.text, ":");
}

static bool is_record(struct word word)
{
	return bytes_start_with(word.text, "PERF_RECORD_", strlen("PERF_RECORD_"));
}

static bool is_address(struct word word)
{
	return word.width >= SCRIPT_ADDRESS_WIDTH && word.text.size <= SCRIPT_ADDRESS_WIDTH &&
	       script_is_number(word.text, 16);
}

static bool is_made_of(struct word word, const char *letters)
{
	for (size_t i = 0; i < word.text.size; i++)
		if (!strchr(letters, word.text.at[i]))
			return false;
	return true;
}

// The index of the time, or else of the event, the record or the address; `count` if there is none.
static size_t find_anchor(const struct words *words, struct script_heading *heading)
{
	size_t in_comm = words->count; // This looks like an event, and may be as in "tmux: server".
	for (size_t i = 0; i < words->count; i++) {
		struct word word = words->at[i];
		bool may_be_comm = end_of(word) - words->at[0].text.at <= MAX_COMM_LENGTH;
		if (is_event(word) && parse_time(word.text, &heading->time)) {
			heading->has_time = true;
			return i;
		}
		if (is_record(word) || (is_event(word) && !may_be_comm))
			return i;
		if (is_event(word))
			in_comm = i;
		else if (i && is_address(word) && !may_be_comm && word.text.size + 1 < word.width)
			return MIN(in_comm, i);
	}
	for (size_t i = 1; i < in_comm; i++)
		if (is_address(words->at[i]) && words->at[i].text.size > ID_WIDTH + 2)
			return i;
	return in_comm;
}

// Without a time between them, a period follows the ids directly.
static bool ends_in_period(const struct word *words, size_t count)
{
	if (!count || !script_is_number(words[count - 1].text, 10))
		return false;
	return words[count - 1].width >= PERIOD_WIDTH ||
	       (count > 2 && is_id_or_cpu(words[count - 2]) && words[count - 2].width >= ID_WIDTH);
}

// Reads `count` words backwards. `is_padded` says that perf's columns have not been squeezed.
static bool parse_task(const struct word *words, size_t count, bool is_padded,
		       struct script_heading *heading)
{
	int32_t ids[2];
	if (count > 1 && memchr(words[count - 1].text.at, ':', words[count - 1].text.size) &&
	    words[count - 2].text.size == strlen("2000-01-01") &&
	    is_made_of(words[count - 2], "0123456789-"))
		count -= 2; // This is the time of day.
	if (count > 1 && is_made_of(words[count - 1], "KUHGgMESp") &&
	    is_id_or_cpu(words[count - 2]) && words[count - 2].width >= ID_WIDTH)
		count--; // This is the mode.
	if (count && parse_cpu(words[count - 1].text, ids)) {
		heading->cpu = ids[0];
		count--;
	}
	if (count && parse_ids(words[count - 1].text, ids) &&
	    (words[count - 1].width >= ID_WIDTH || !is_padded || count == 1 || ids[0] >= 0)) {
		heading->pid = ids[0];
		heading->tid = ids[1];
		count--;
	}
	if (count)
		heading->comm = (struct bytes){ words[0].text.at,
						end_of(words[count - 1]) - words[0].text.at };
	// ftrace's lines are much like perf's, but have flags after the CPU.
	return count < 2 || !parse_cpu(words[count - 2].text, ids);
}

// A data address comes before the instruction's, and a branch's target after it.
static void find_place(struct cursor rest, size_t padding, struct script_heading *heading)
{
	struct cursor found = rest;
	bool is_padded = false;
	while (rest.left) {
		struct cursor here = rest;
		struct word word = take_padded_word(&rest, &padding);
		if (is_padded && is_text(word.text, "=>")) {
			found.left = here.at - found.at - 1;
			break;
		}
		// The numbers that may follow a place, such as its latency, are padded alike.
		if (is_address(word) &&
		    (!is_padded || (rest.left && padding + 1 < SCRIPT_ADDRESS_WIDTH / 2))) {
			found = here;
			is_padded = true;
		}
	}
	struct script_place *place = &heading->place;
	// A tracepoint's fields can hold what looks like an address.
	const uint8_t *colon =
		heading->event.size ? memrchr(heading->event.at, ':', heading->event.size) : NULL;
	bool has_fields = colon && !heading->has_period &&
			  !is_made_of((struct word){ bytes_from(heading->event,
								colon + 1 - heading->event.at) },
				      "ukhIGHpPSDWe");
	heading->has_place = script_parse_place(found, place) &&
			     (place->has_path || (is_padded && (!has_fields || place->has_offset)));
}

bool script_parse_heading(struct cursor line, size_t indent, struct script_heading *heading)
{
	*heading = (struct script_heading){ .pid = -1, .tid = -1, .cpu = -1 };
	const uint8_t *end = line.at + line.left;
	struct words words;
	for (words.count = 0; line.left && words.count < MAX_WORDS;)
		words.at[words.count++] = take_padded_word(&line, &indent);
	const struct word *at = words.at;
	size_t anchor = find_anchor(&words, heading), before = anchor, next = anchor;
	if (heading->has_time) {
		next++;
		// With no event after it, a number is a period unless it is as wide as an address.
		if (next < words.count && parse_number(at[next].text, &heading->period) &&
		    (!is_address(at[next]) || (next + 1 < words.count && is_event(at[next + 1])))) {
			heading->has_period = true;
			next++;
		}
	} else if (ends_in_period(at, before)) {
		heading->has_period = parse_number(at[--before].text, &heading->period);
	}
	// Seconds that fill their column show nothing either way.
	bool is_padded =
		!heading->has_time || (heading->time >= MIN_UNPADDED_TIME && !heading->has_period);
	for (size_t i = before; i < next; i++)
		is_padded |= at[i].width > at[i].text.size;
	if (!parse_task(at, before, is_padded, heading))
		return false;
	if (next < words.count && is_record(at[next])) {
		heading->record = (struct bytes){ at[next].text.at, end - at[next].text.at };
		return true;
	}
	if (next < words.count && is_event(at[next])) {
		heading->event = bytes_slice(at[next].text, 0, at[next].text.size - 1);
		next++;
	}
	if (next < words.count)
		find_place(cursor_over((struct bytes){ at[next].text.at, end - at[next].text.at },
				       false),
			   at[next].width - at[next].text.size, heading);
	if (heading->has_time || heading->has_place)
		return true;
	return heading->event.size &&
	       (next == words.count || heading->tid >= 0 || heading->has_period ||
		memchr(heading->event.at, ':', heading->event.size));
}
