// Units and their entries: what the files of this folder share.
#pragma once

#include "base/once.h"
#include "base/ranges.h"
#include "base/strings.h"
#include "binary/dwarf/abbrev.h"
#include "binary/dwarf/dwarf.h"

// What a unit's root entry says about the rest.
struct unit_root {
	uint64_t base_address, str_offsets_base, addr_base, rnglists_base;
	uint64_t split_ranges_base; // before DWARF 5, where its split unit's range lists count from
	uint64_t line_offset;	    // UINT64_MAX if it has no line table
	struct attribute folder;    // that it was compiled in
	struct attribute name, split_name;
	enum source_language language;
};

// A scan for functions first jumps over whatever it can, and looks inside only if it has to.
enum scan {
	SCAN_QUICK,
	SCAN_THOROUGH,
	SCAN_COUNT,
};

// All that is kept of a unit until it is needed. Most never are.
struct unit_header {
	uint64_t offset;    // in .debug_info; first, as the sort key
	struct bytes bytes; // header included
	uint64_t abbrev_offset, split_id;
	// The first of the units that share its abbreviations, as dwz's do; NONE if no other does.
	uint32_t abbrevs_owner;
	uint8_t size;
	struct encoding encoding;
	bool has_aranges;
	_Atomic(struct unit *) unit; // NULL until then
};

struct unit {
	uint64_t offset; // in .debug_info
	struct dwarf *dwarf;
	struct bytes bytes; // header included
	uint64_t abbrev_offset;
	uint64_t split_id; // which pairs a skeleton with its split unit
	uint8_t header_size;
	struct encoding encoding;
	struct once opened, abbrevs_once, split_once, lines_once, files_once;

	// Set when it is opened.
	struct abbrevs abbrevs;
	bool borrows_abbrevs;
	struct unit_root root;

	// With split DWARF, the binary keeps a skeleton that has the addresses and the lines, and
	// the entries are in a split unit in another file.
	struct unit *skeleton, *split;

	struct {
		struct once once;
		struct functions *found;
	} functions[SCAN_COUNT];
	struct line_table *lines, *files; // the second has no rows
	pthread_mutex_t outline_lock;
	struct outline *outline;
};

// Another file, opened on first use.
struct related {
	struct once once;
	struct dwarf *dwarf;
};

struct dwarf {
	struct dwarf_source source;
	struct {
		struct once once;
		struct bytes bytes;
		atomic_bool is_claimed; // by a thread in dwarf_prepare()
	} sections[DEBUG_SECTION_COUNT];
	struct once units_once, listed_once, unlisted_once;
	VEC(struct unit_header) units;
	struct ranges listed;	// units by address, from .debug_aranges
	struct ranges unlisted; // the other units, from their own root entries
	struct related supplement, package;
	atomic_uint units_hit;
	struct once defined_once;
	struct strings defined; // These are the names of all functions that have a body.
	bool knows_defined;
};

struct entry {
	const struct abbrev *abbrev;
	struct attribute attributes[SLOT_COUNT];
};

static inline bool entry_has(const struct entry *entry, enum slot slot)
{
	return entry->abbrev->slots >> slot & 1;
}

static inline uint64_t entry_number(const struct entry *entry, enum slot slot, uint64_t otherwise)
{
	return entry_has(entry, slot) ? entry->attributes[slot].number : otherwise;
}

// dwarf.c

struct bytes dwarf_section(struct dwarf *dwarf, enum dwarf_section section);
// Loads those that no other thread is loading.
void dwarf_load_sections(struct dwarf *dwarf, bool with_lines);
// For a pass over all units. `*kept` is where the pages of .debug_info that it holds start.
void dwarf_drop_pages_before(struct dwarf *dwarf, uint64_t offset, uint64_t *kept);
// Says that a look-up has come to a unit for the first time.
void dwarf_note_new_unit(struct dwarf *dwarf);

static inline struct cursor dwarf_cursor(struct dwarf *dwarf, enum dwarf_section section,
					 uint64_t offset)
{
	return cursor_at(dwarf_section(dwarf, section), offset, dwarf->source.swap);
}

// Whether a range that starts here describes code that the linker kept.
static inline bool dwarf_is_kept(const struct dwarf *dwarf, uint64_t start, unsigned address_size)
{
	uint64_t tombstone = (address_size == 4 ? UINT32_MAX : UINT64_MAX) - 1;
	return start >= dwarf->source.lowest_code_address && start < tombstone;
}

// units.c

void dwarf_list_units(struct dwarf *dwarf);
// The listed unit that holds an offset of .debug_info; NULL if there is none.
struct unit_header *dwarf_find_unit(const struct dwarf *dwarf, uint64_t offset);
// Reads the abbreviations and the root entry, the first time. NULL if memory ran out.
struct unit *dwarf_open_unit(struct dwarf *dwarf, struct unit_header *header);
// Adds the code that a unit covers, at less cost than opening it.
void dwarf_add_unit_ranges(struct dwarf *dwarf, const struct unit_header *header,
			   struct ranges *ranges);
// Accepts NULL.
void unit_free(struct unit *unit);

// related.c

// NULL if there is none.
struct dwarf *dwarf_supplement(struct dwarf *dwarf);
// The unit that has the entries of an open one: its split unit if that is found, or else itself.
struct unit *unit_with_entries(struct unit *unit);

// package.c

// One unit's share of a .dwp file, as a file of its own. NULL if it has no such unit.
struct dwarf *package_open_unit(struct dwarf *package, uint64_t id);

// unit.c

// Fills in `unit->root`. False if there is no whole root entry.
bool unit_read_root(struct unit *unit, struct entry *entry, struct meter *meter);

static inline struct dwarf_budget *unit_budget(const struct unit *unit)
{
	return unit->dwarf->source.budget;
}

// `offset` counts from the start of the unit.
static inline struct cursor unit_cursor(const struct unit *unit, uint64_t offset)
{
	return cursor_at(unit->bytes, offset, unit->dwarf->source.swap);
}

// False if there is no whole entry at that offset of the unit.
bool unit_read_entry(const struct unit *unit, uint64_t offset, struct entry *entry,
		     struct meter *meter);
// For an attribute that is needed too seldom to have a slot. Its form is 0 if the entry has none.
struct attribute unit_find_attribute(const struct unit *unit, uint64_t offset, uint64_t name,
				     struct meter *meter);
// NULL if the attribute is no string, or is damaged.
const char *unit_string(const struct unit *unit, struct attribute attribute);
// Follows a reference: moves `*unit` and `*offset` to the entry that it means.
bool unit_follow(struct unit **unit, struct attribute reference, uint64_t *offset);

// entry_ranges.c

// Adds the code that an entry covers.
void entry_add_ranges(const struct unit *unit, const struct entry *entry, struct ranges *ranges,
		      uint32_t value, struct meter *meter);
uint64_t unit_address(const struct unit *unit, struct attribute attribute);

// functions.c

// As dwarf_frames_at(), but with no place for the innermost frame. `unit` is open.
size_t unit_frames_at(struct unit *unit, uint64_t address, unsigned wanted,
		      struct source_frame *frames, struct dwarf_memo *memo);
// Whether a function of the open unit has the address and is not `*first`, which is set if it has
// no name yet.
bool unit_has_twin_at(struct unit *unit, uint64_t address, struct source_frame *first);
// As dwarf_callee_at(). `unit` is open.
bool unit_callee_at(struct unit *unit, uint64_t return_address, unsigned wanted,
		    struct source_frame *callee);
void functions_free(struct functions *functions);

// definitions.c

// Fills in the names of the function or inlined call at an offset, and if wanted its definition.
void unit_name_function(struct unit *unit, uint64_t offset, unsigned wanted,
			struct source_frame *frame, struct meter *meter);

// outline.c

void outline_free(struct outline *outline);

// lines.c

// Fills in the file, line, column and discriminator; false if the table has no such address.
bool unit_place_at(struct unit *unit, uint64_t address, uint32_t *hint, struct source_frame *frame);
// NULL if there is no such file.
const char *unit_file(struct unit *unit, uint64_t number);
// The same, without the cost of reading the lines.
const char *unit_declared_file(struct unit *unit, uint64_t number);
void line_table_free(struct line_table *table);
