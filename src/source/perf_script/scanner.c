#include "source/perf_script/scanner.h"

#include "base/limits.h"

#define SOURCE_LINE_INDENT 2

static void advance(struct script_scanner *scanner)
{
	struct script_line *line = &scanner->next;
	size_t previous = line->number;
	*line = (struct script_line){ 0 };
	if (!lines_next(&scanner->lines, &line->text)) {
		line->text = (struct cursor){ 0 };
		return;
	}
	line->number = scanner->lines.number;
	line->follows_blank = !previous || line->number > previous + 1;
	const uint8_t *at = line->text.at;
	while (at > scanner->start && is_blank(at[-1]))
		at--;
	line->indent = line->text.at - at;
	line->has_tab = *at == '\t';
}

struct script_scanner script_scanner_over(struct bytes text)
{
	struct script_scanner scanner = { lines_over(text), text.at };
	advance(&scanner);
	return scanner;
}

void script_scanner_free(struct script_scanner *scanner)
{
	vec_free(&scanner->places);
}

static bool is_heading(const struct script_line *line)
{
	struct script_heading heading;
	return script_parse_heading(line->text, line->indent, &heading);
}

static bool is_padded_address(const struct script_line *line)
{
	struct cursor text = line->text;
	struct bytes word = take_word(&text);
	return line->indent + word.size >= SCRIPT_ADDRESS_WIDTH && script_is_number(word, 16);
}

// Text that was pasted may have lost the tab that each line of a chain starts with.
static bool parse_chain_line(const struct script_line *line, struct script_place *place)
{
	if (!script_parse_place(line->text, place) || memchr(line->text.at, 0, line->text.left))
		return false;
	if (line->has_tab && is_padded_address(line))
		return true;
	return (line->has_tab || place->has_path || place->is_inlined || place->has_offset ||
		is_padded_address(line)) &&
	       !is_heading(line);
}

// A name that the end of the file has cut would be a wrong one.
static bool is_cut_short(const struct script_scanner *scanner, const struct script_place *place)
{
	const struct cursor *text = &scanner->next.text;
	return text->at + text->left == scanner->lines.rest.at && scanner->has_paths &&
	       !place->has_path && !place->is_inlined;
}

// Some of -F's fields get lines of their own: registers, instructions, branches and source code.
static bool is_other_field(struct cursor text)
{
	return take_if_next(&text, "ABI:") || take_if_next(&text, "ilen:") ||
	       take_if_next(&text, "insn:") || take_if_next(&text, "|") ||
	       (take_if_next(&text, "0x") && memmem(text.at, text.left, "/0x", 3));
}

static void take_source_line(struct script_scanner *scanner, struct script_place *place)
{
	const struct script_line *line = &scanner->next;
	struct script_place placed = *place, other;
	if (!line->text.left || (line->has_tab && is_padded_address(line)))
		return;
	bool is_usual = script_parse_source_line(line->text, &placed);
	bool is_indented = line->indent == SOURCE_LINE_INDENT && !line->has_tab;
	if ((is_usual || is_indented) && (is_indented || !line->follows_blank) &&
	    !is_heading(line) && !parse_chain_line(line, &other)) {
		*place = placed;
		advance(scanner);
	}
}

static bool add_place(struct script_scanner *scanner, struct script_place place)
{
	scanner->has_paths |= place.has_path;
	take_source_line(scanner, &place);
	scanner->is_too_deep = scanner->places.count == LIMIT_RESOLVED_DEPTH - 1;
	return scanner->is_too_deep || scanner->skims || vec_push(&scanner->places, place);
}

// Without headings, only blank lines part the chains.
static bool take_chain(struct script_scanner *scanner, bool has_heading)
{
	const struct script_line *line = &scanner->next;
	struct script_place place;
	while (line->text.left && (has_heading || !scanner->has_chain || !line->follows_blank)) {
		if (scanner->skims && scanner->has_chain && line->has_tab && has_heading) {
			advance(scanner);
			continue;
		}
		if (!parse_chain_line(line, &place) || is_cut_short(scanner, &place))
			break;
		scanner->has_chain = true;
		advance(scanner);
		if (!add_place(scanner, place))
			return false;
	}
	return true;
}

static bool is_comment(const struct script_line *line)
{
	return *line->text.at == '#' &&
	       (line->text.left == 1 || is_blank(line->text.at[1]) || !is_heading(line));
}

static enum script_item take_sample(struct script_scanner *scanner, bool has_heading)
{
	const struct script_line *line = &scanner->next;
	const struct script_heading *heading = &scanner->heading;
	// Where a chain follows, a place in the heading is that of the data.
	if ((!heading->has_place || line->has_tab) && !take_chain(scanner, has_heading))
		return SCRIPT_END;
	if (!scanner->has_chain && heading->has_place && !add_place(scanner, heading->place))
		return SCRIPT_END;
	bool has_other_fields = false;
	for (; line->text.left && is_other_field(line->text); advance(scanner))
		has_other_fields = true;
	scanner->is_cut = scanner->has_chain && line->text.left && !line->follows_blank &&
			  !has_other_fields && !is_comment(line) && !is_heading(line);
	return SCRIPT_SAMPLE;
}

// `-F ip,sym` leaves nothing but places.
static enum script_item take_headless_sample(struct script_scanner *scanner,
					     struct script_place place)
{
	scanner->heading = (struct script_heading){ .pid = -1, .tid = -1, .cpu = -1 };
	if (!scanner->next.has_tab) {
		scanner->heading.place = place;
		scanner->heading.has_place = true;
		advance(scanner);
	}
	return take_sample(scanner, false);
}

// The rest of a chain that has lost its heading or broken off is no sample.
static enum script_item skip_unreadable(struct script_scanner *scanner)
{
	while (scanner->next.has_tab && !scanner->next.follows_blank)
		advance(scanner);
	return SCRIPT_UNREADABLE;
}

enum script_item script_scan(struct script_scanner *scanner)
{
	const struct script_line *line = &scanner->first, *next = &scanner->next;
	struct script_heading *heading = &scanner->heading;
	struct script_place place;
	bool was_cut = scanner->is_cut;
	scanner->first = *next;
	scanner->places.count = 0;
	scanner->has_chain = scanner->is_too_deep = scanner->is_cut = false;
	if (!line->text.left)
		return SCRIPT_END;
	if (is_comment(line)) {
		advance(scanner);
		return SCRIPT_COMMENT;
	}
	if (!was_cut && !scanner->has_headings && is_padded_address(line) &&
	    parse_chain_line(line, &place) && !is_cut_short(scanner, &place))
		return take_headless_sample(scanner, place);
	bool is_marked = script_parse_heading(line->text, line->indent, heading);
	bool is_whole = !was_cut && !memchr(line->text.at, 0, line->text.left) &&
			!(heading->has_place && is_cut_short(scanner, &heading->place));
	advance(scanner);
	if (is_whole && heading->record.size) {
		skip_unreadable(scanner); // Some records go on over more lines.
		return SCRIPT_RECORD;
	}
	bool may_be_bare = !line->has_tab && (!scanner->has_headings || scanner->has_bare_headings);
	bool has_chain = next->has_tab && is_padded_address(next);
	if (!is_whole || !(is_marked || (may_be_bare && (has_chain || scanner->has_headings))))
		return skip_unreadable(scanner);
	scanner->has_headings = true;
	scanner->has_bare_headings = !is_marked;
	return take_sample(scanner, true);
}
