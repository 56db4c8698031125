#include <endian.h>

#include "base/limits.h"
#include "base/lines.h"
#include "base/sorted.h"
#include "binary/kallsyms/table.h"

// The list gives no sizes. The last symbol of a module reaches no further than its page.
#define PAGE_SIZE_GUESS 4096

// "ADDRESS TYPE NAME", and perhaps "[MODULE]".
static void add_line(struct kallsyms *kallsyms, struct cursor line)
{
	struct text *names = &kallsyms->names;
	struct kallsyms_entry entry = { take_hex(&line), names->size };
	struct bytes type = take_word(&line), name = take_word(&line);
	if (line.failed || type.size != 1 || !entry.address || names->size >= LIMIT_TEXT_FILE_SIZE)
		return;
	entry.type = (char)type.at[0];
	text_add(names, name.at, name.size);
	text_add_char(names, '\0');
	struct bytes module =
		line.left > 2 && *line.at == '[' ? take_word(&line) : (struct bytes){ 0 };
	if (module.size > 2 && name.size < UINT16_MAX) {
		entry.module_from = name.size + 1;
		text_add(names, module.at + 1, module.size - 2);
		text_add_char(names, '\0');
	}
	if (!names->failure)
		(void)vec_push(&kallsyms->entries, entry);
}

// Eight digits in lower case, side by side.
static inline uint64_t hex_word(const uint8_t *digits)
{
	uint64_t word = be64toh(*(const unaligned_u64 *)digits);
	word = (word & 0x0f0f0f0f0f0f0f0f) + (word >> 6 & 0x0101010101010101) * 9;
	word = (word | word >> 4) & 0x00ff00ff00ff00ff;
	word = (word | word >> 8) & 0x0000ffff0000ffff;
	return (word | word >> 16) & UINT32_MAX;
}

// Where a 64-bit kernel puts the parts of a line.
#define TYPE_COLUMN 17
#define NAME_COLUMN 19

// False for a line of a module, or of another kind of kernel.
static inline bool add_image_line(struct kallsyms *kallsyms, struct bytes line)
{
	struct text *names = &kallsyms->names;
	if (line.size <= NAME_COLUMN || line.at[TYPE_COLUMN - 1] != ' ' ||
	    line.at[NAME_COLUMN - 1] != ' ' || line.at[line.size - 1] == ']' ||
	    names->size >= LIMIT_TEXT_FILE_SIZE)
		return false;
	struct kallsyms_entry entry = { hex_word(line.at) << 32 | hex_word(line.at + 8),
					names->size, .type = (char)line.at[TYPE_COLUMN] };
	if (!entry.address)
		return true;
	// The end of the line is copied too, and becomes the NUL.
	text_add(names, line.at + NAME_COLUMN, line.size - NAME_COLUMN + 1);
	if (!names->failure && vec_push(&kallsyms->entries, entry))
		names->at[names->size - 1] = '\0';
	return true;
}

bool kallsyms_add_running_lines(struct kallsyms *kallsyms, struct bytes *text, struct bytes last)
{
	for (const uint8_t *end; text->size && (end = memchr(text->at, '\n', text->size));) {
		struct bytes line = { text->at, end - text->at };
		*text = bytes_from(*text, line.size + 1);
		if (!add_image_line(kallsyms, line))
			add_line(kallsyms, cursor_over(line, false));
		if (last.size && line.size > last.size && *(end - last.size) == ' ' &&
		    memcmp(end - last.size, last.at, last.size) == 0)
			return true;
	}
	return false;
}

struct kallsyms *kallsyms_start(const struct kallsyms *earlier)
{
	struct kallsyms *kallsyms = NEW(struct kallsyms);
	if (!kallsyms || !earlier)
		return kallsyms;
	text_add(&kallsyms->names, earlier->names.at, earlier->names.size);
	vec_for_each(entry, &earlier->entries)
		if (kallsyms->names.failure || !vec_push(&kallsyms->entries, *entry))
			break;
	return kallsyms;
}

void kallsyms_add_lines(struct kallsyms *kallsyms, struct bytes text)
{
	struct lines lines = lines_over(text);
	for (struct cursor line; kallsyms && lines_next(&lines, &line);)
		add_line(kallsyms, line);
}

struct kallsyms *kallsyms_finish(struct kallsyms *kallsyms)
{
	if (kallsyms && kallsyms->entries.count && vec_sort_by_key(&kallsyms->entries))
		return kallsyms;
	kallsyms_free(kallsyms);
	return NULL;
}

struct kallsyms *kallsyms_parse(struct bytes text)
{
	struct kallsyms *kallsyms = kallsyms_start(NULL);
	kallsyms_add_lines(kallsyms, text);
	return kallsyms_finish(kallsyms);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	if (!kallsyms->file.bytes.size) {
		vec_free(&kallsyms->entries);
		text_free(&kallsyms->names);
	}
	file_unmap(&kallsyms->file);
	free(kallsyms);
}

static const char *module_of(const struct kallsyms *kallsyms, const struct kallsyms_entry *entry)
{
	return entry->module_from ? kallsyms->names.at + entry->name + entry->module_from : NULL;
}

static bool is_code(const struct kallsyms_entry *entry)
{
	return (entry->type | 0x20) == 't' || (entry->type | 0x20) == 'w';
}

// The linker script's labels for where sections start and end are not functions.
static bool is_boundary(const char *name)
{
	return name[0] == '_' && (same_string(name, "_text") || same_string(name, "_stext") ||
				  same_string(name, "_etext") || same_string(name, "_sinittext") ||
				  same_string(name, "_einittext") ||
				  ends_with(name, "_text_start") || ends_with(name, "_text_end"));
}

static struct symbol symbol_of(const struct kallsyms *kallsyms, const struct kallsyms_entry *entry)
{
	const char *name = kallsyms->names.at + entry->name;
	// The padding before a function is where a return address minus one lands, if that
	// function was interrupted at its first instruction.
	if (starts_with(name, KERNEL_PADDING_PREFIX))
		name += strlen(KERNEL_PADDING_PREFIX);
	return (struct symbol){
		.name = name,
		.start = entry->address,
		.flags = (entry->type >= 'a' ? SYMBOL_LOCAL : 0) |
			 ((entry->type | 0x20) == 'w' ? SYMBOL_WEAK : 0),
	};
}

static uint64_t end_of(const struct kallsyms *kallsyms, const struct kallsyms_entry *last)
{
	const struct kallsyms_entry *next = last == vec_last(&kallsyms->entries) ? NULL : last + 1;
	if (next && same_string(module_of(kallsyms, last), module_of(kallsyms, next)))
		return next->address;
	uint64_t page_end =
		saturating_add(last->address | (PAGE_SIZE_GUESS - 1), 1 + PAGE_SIZE_GUESS);
	return next ? MIN(next->address, page_end) : page_end;
}

bool kallsyms_find(const struct kallsyms *kallsyms, enum symbol_kind kind, uint64_t address,
		   struct symbol *symbol, const char **module)
{
	const struct kallsyms_entry *entries = kallsyms->entries.at;
	size_t count = vec_count_up_to(&kallsyms->entries, address);
	bool found = false;
	for (size_t i = count; i && entries[i - 1].address == entries[count - 1].address; i--) {
		struct symbol alias = symbol_of(kallsyms, &entries[i - 1]);
		if (is_code(&entries[i - 1]) != (kind == SYMBOLS_OF_CODE) ||
		    is_boundary(alias.name) ||
		    (found && symbol_compare_aliases(&alias, symbol) >= 0))
			continue;
		*symbol = alias;
		*module = module_of(kallsyms, &entries[i - 1]);
		found = true;
	}
	return found && address < (symbol->end = end_of(kallsyms, &entries[count - 1]));
}

uint64_t kallsyms_address_of(const struct kallsyms *kallsyms, const char *name)
{
	vec_for_each(entry, &kallsyms->entries)
		if (!entry->module_from && same_string(kallsyms->names.at + entry->name, name))
			return entry->address;
	return 0;
}

uint64_t kallsyms_last_address(const struct kallsyms *kallsyms)
{
	return vec_last(&kallsyms->entries)->address;
}

bool kallsyms_module_starts_at(const struct kallsyms *kallsyms, uint64_t address)
{
	size_t before = vec_count_up_to(&kallsyms->entries, address - 1);
	if (before == kallsyms->entries.count)
		return false;
	const struct kallsyms_entry *first = &kallsyms->entries.at[before];
	return first->module_from && first->address - address < PAGE_SIZE_GUESS &&
	       !(before && is_code(first - 1) &&
		 same_string(module_of(kallsyms, first - 1), module_of(kallsyms, first)));
}
