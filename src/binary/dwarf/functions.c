// From an address to its function, to the calls that were inlined there, and to what it calls.
#include "base/hash.h"
#include "base/limits.h"
#include "base/sorted.h"
#include "binary/dwarf/skip.h"

#define CODE_SLOTS (1U << SLOT_LOW_PC | 1U << SLOT_RANGES)
// Of stepping over one, besides its bytes.
#define COST_OF_ENTRY 8
#define MAX_TWINS 8

// A function's own body, or a call inlined in it. Outer ones come first.
struct scope {
	uint64_t entry;	 // the offset in the unit of the entry that names it
	uint32_t parent; // NONE for the body
	uint32_t call_file, call_line, call_column;
};

struct call_site {
	uint64_t return_address; // first, as the sort key
	uint64_t entry;
};

struct call_sites {
	VEC(struct call_site);
};

struct function {
	uint64_t entry;
	struct once once;
	VEC(struct scope) scopes;
	struct ranges inlined;		    // scopes by address
	_Atomic(struct call_sites *) calls; // listed only if one leads to folded code
};

struct functions {
	VEC(struct function) all;
	struct ranges ranges;
	bool is_partial; // the scan jumped over entries that may hold functions
};

static void call_sites_free(struct call_sites *calls)
{
	if (calls)
		vec_free(calls);
	free(calls);
}

void functions_free(struct functions *functions)
{
	if (!functions)
		return;
	vec_for_each(function, &functions->all) {
		vec_free(&function->scopes);
		vec_free(&function->inlined);
		call_sites_free(function->calls);
	}
	vec_free(&functions->all);
	vec_free(&functions->ranges);
	free(functions);
}

static bool holds_no_code(uint32_t tag)
{
	return tag == DW_TAG_enumeration_type || tag == DW_TAG_subroutine_type ||
	       tag == DW_TAG_array_type || tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;
}

static ALWAYS_INLINE void take_function(const struct unit *unit, struct cursor *c,
					const struct abbrev *abbrev, uint64_t offset,
					enum scan scan, struct functions *functions,
					struct meter *meter)
{
	struct entry entry;
	take_entry(unit, c, abbrev, &entry);
	if (!meter_add(meter, sizeof(struct function)))
		cursor_fail(c);
	if (!c->failed && vec_push(&functions->all, (struct function){ .entry = offset }))
		entry_add_ranges(unit, &entry, &functions->ranges, functions->all.count - 1, meter);
	if (scan == SCAN_QUICK)
		skip_children(unit, c, &entry);
}

// Nearly all of gcc's functions are at the top, and only gcc says where an entry's children end.
// But it puts a lambda's function inside its class, inside another function.
static void find_functions(const struct unit *unit, enum scan scan, struct functions *functions)
{
	uint32_t slots_seen = 0;
	METER(meter, unit_budget(unit));
	if (!meter_add(&meter, unit->bytes.size))
		return;
	for (struct cursor c = unit_cursor(unit, unit->header_size); c.left;) {
		uint64_t offset = unit->bytes.size - c.left;
		const struct abbrev *abbrev = take_abbrev(unit, &c);
		if (!abbrev)
			continue;
		slots_seen |= abbrev->slots;
		if (abbrev->tag == DW_TAG_subprogram && abbrev->slots & CODE_SLOTS)
			take_function(unit, &c, abbrev, offset, scan, functions, &meter);
		else
			skip_entry(unit, &c, abbrev,
				   offset == unit->header_size ||
					   (scan == SCAN_THOROUGH && !holds_no_code(abbrev->tag)));
	}
	functions->is_partial = scan == SCAN_QUICK && slots_seen & 1U << SLOT_SIBLING;
	ranges_finish(&functions->ranges);
}

// As a rule, an inlined call has no name of its own, and only leads to its function.
static uint64_t naming_entry(const struct entry *call, uint64_t offset)
{
	const struct attribute *origin = &call->attributes[SLOT_ORIGIN];
	bool only_leads = entry_has(call, SLOT_ORIGIN) && !entry_has(call, SLOT_NAME) &&
			  !entry_has(call, SLOT_LINKAGE_NAME);
	return only_leads && origin->form >= DW_FORM_ref1 && origin->form <= DW_FORM_ref_udata
		       ? origin->number
		       : offset;
}

static ALWAYS_INLINE uint32_t take_inlined_call(const struct unit *unit, struct cursor *c,
						const struct abbrev *abbrev,
						struct function *function, struct scope scope,
						struct meter *meter)
{
	struct entry entry;
	take_entry(unit, c, abbrev, &entry);
	scope.entry = naming_entry(&entry, scope.entry);
	scope.call_file = entry_number(&entry, SLOT_CALL_FILE, NONE);
	scope.call_line = entry_number(&entry, SLOT_CALL_LINE, 0);
	scope.call_column = entry_number(&entry, SLOT_CALL_COLUMN, 0);
	if (c->failed || !meter_add(meter, sizeof scope) || !vec_push(&function->scopes, scope))
		return NONE;
	entry_add_ranges(unit, &entry, &function->inlined, function->scopes.count - 1, meter);
	return function->scopes.count - 1;
}

static void find_inlined_calls(const struct unit *unit, struct function *function)
{
	uint32_t scope_at[LIMIT_NESTING]; // by depth; NONE inside a nested function
	struct cursor c = unit_cursor(unit, function->entry);
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	struct scope body = { .entry = function->entry, .parent = NONE };
	if (!abbrev || !vec_push(&function->scopes, body))
		return;
	scope_at[0] = 0;
	METER(meter, unit_budget(unit));
	uint64_t paid_to = function->entry;
	for (size_t depth = skip_entry(unit, &c, abbrev, true); depth && c.left;) {
		struct scope scope = { .entry = unit->bytes.size - c.left,
				       .parent = scope_at[depth - 1] };
		if (!meter_add(&meter, COST_OF_ENTRY + scope.entry - paid_to))
			break;
		paid_to = scope.entry;
		abbrev = take_abbrev(unit, &c);
		if (!abbrev) {
			depth--;
			continue;
		}
		uint32_t inner = abbrev->tag == DW_TAG_subprogram ? NONE : scope.parent;
		bool descends = abbrev->has_children;
		if (abbrev->tag == DW_TAG_inlined_subroutine && inner != NONE)
			inner = take_inlined_call(unit, &c, abbrev, function, scope, &meter);
		else
			descends = skip_entry(unit, &c, abbrev,
					      inner != NONE && !holds_no_code(abbrev->tag));
		if (descends && depth == LIMIT_NESTING) {
			unit_budget(unit)->is_too_deep = true;
			break;
		}
		if (descends)
			scope_at[depth++] = inner;
	}
	ranges_finish(&function->inlined);
}

static const struct functions *functions_of(struct unit *unit, enum scan scan)
{
	if (once_begin(&unit->functions[scan].once)) {
		unit->functions[scan].found = NEW(struct functions);
		if (unit->functions[scan].found)
			find_functions(unit, scan, unit->functions[scan].found);
		once_end(&unit->functions[scan].once);
	}
	return unit->functions[scan].found;
}

static struct function *function_at(struct unit *unit, uint64_t address, struct dwarf_memo *memo)
{
	const struct functions *functions = functions_of(unit, SCAN_QUICK);
	uint32_t *hint = MEMO_HINT(memo, function);
	const struct range *range =
		functions ? ranges_find_near(&functions->ranges, address, hint) : NULL;
	if (!range && functions && functions->is_partial) {
		functions = functions_of(unit, SCAN_THOROUGH);
		range = functions ? ranges_find(&functions->ranges, address) : NULL;
	}
	if (!range)
		return NULL;
	struct function *function = &functions->all.at[range->value];
	if (once_begin(&function->once)) {
		find_inlined_calls(unit, function);
		once_end(&function->once);
	}
	return function->scopes.count ? function : NULL;
}

static uint32_t innermost_scope(const struct function *function, uint64_t address)
{
	uint32_t innermost = 0;
	for (const struct range *range = ranges_find(&function->inlined, address); range;
	     range = ranges_find_next(&function->inlined, range, address))
		innermost = MAX(innermost, range->value);
	return innermost;
}

// Neighbouring addresses share their outer frames, and a few functions are inlined everywhere.
static struct source_frame named_frame(struct unit *unit, uint64_t entry, unsigned wanted,
				       struct dwarf_memo *memo, struct meter *meter)
{
	const uint8_t *key = bytes_from(unit->bytes, entry).at;
	struct named_entry *known =
		memo && key ? &memo->named[hash_scatter(entry) % ARRAY_SIZE(memo->named)] : NULL;
	if (known && known->entry == key && known->wanted == wanted)
		return known->frame;
	struct source_frame frame = { 0 };
	unit_name_function(unit, entry, wanted, &frame, meter);
	if (known)
		*known = (struct named_entry){ key, wanted, frame };
	return frame;
}

size_t unit_frames_at(struct unit *unit, uint64_t address, unsigned wanted,
		      struct source_frame *frames, struct dwarf_memo *memo)
{
	struct unit *entries = unit_with_entries(unit);
	const struct function *function = function_at(entries, address, memo);
	if (!function)
		return 0;
	size_t count = 0;
	const struct scope *callee = NULL;
	// It is not settled: look-ups may go on for ever, and only an absurd one costs anything.
	struct meter meter = { unit_budget(unit) };
	for (uint32_t index = innermost_scope(function, address); index != NONE;) {
		const struct scope *scope = &function->scopes.at[index];
		// Past the limit the last slot is used again, so that it ends up with the function.
		struct source_frame *frame = &frames[MIN(count, LIMIT_INLINE_DEPTH - 1)];
		count++;
		*frame = named_frame(entries, scope->entry, wanted, memo, &meter);
		if (callee && wanted & DWARF_LINES) {
			frame->file = unit_file(unit, callee->call_file);
			frame->line = callee->call_line;
			frame->column = callee->call_column;
		}
		callee = scope;
		index = scope->parent;
	}
	return count;
}

static bool are_one_function(const struct source_frame *a, const struct source_frame *b)
{
	if (a->linkage_name || b->linkage_name)
		return same_string(a->linkage_name, b->linkage_name);
	return same_string(a->name, b->name) && a->definition.line == b->definition.line &&
	       same_string(a->definition.name, b->definition.name) &&
	       same_string(a->definition.file, b->definition.file);
}

bool unit_has_twin_at(struct unit *unit, uint64_t address, struct source_frame *first)
{
	unit = unit_with_entries(unit);
	const struct functions *functions = functions_of(unit, SCAN_THOROUGH);
	const struct range *range = functions ? ranges_find(&functions->ranges, address) : NULL;
	struct meter meter = { unit_budget(unit) };
	for (int room = MAX_TWINS; range && room--;
	     range = ranges_find_next(&functions->ranges, range, address)) {
		struct source_frame each = { 0 };
		unit_name_function(unit, functions->all.at[range->value].entry, DWARF_DEFINITIONS,
				   &each, &meter);
		if (!first->name)
			*first = each;
		else if (each.name && !are_one_function(first, &each))
			return true;
	}
	return false;
}

// GNU's forerunner of the standard entry has the same facts under other attributes.
static struct attribute call_attribute(const struct unit *unit, uint64_t entry, uint64_t standard,
				       uint64_t gnu, struct meter *meter)
{
	struct attribute attribute = unit_find_attribute(unit, entry, standard, meter);
	return attribute.form ? attribute : unit_find_attribute(unit, entry, gnu, meter);
}

static void find_call_sites(const struct unit *unit, uint64_t function, struct call_sites *calls)
{
	METER(meter, unit_budget(unit));
	struct cursor c = unit_cursor(unit, function);
	size_t depth = 0;
	do {
		uint64_t entry = unit->bytes.size - c.left;
		const struct abbrev *abbrev = take_abbrev(unit, &c);
		depth += abbrev ? skip_entry(unit, &c, abbrev, true) : -1;
		if (!meter_add(&meter, COST_OF_ENTRY + unit->bytes.size - c.left - entry))
			break;
		if (!abbrev ||
		    (abbrev->tag != DW_TAG_call_site && abbrev->tag != DW_TAG_GNU_call_site))
			continue;
		struct attribute pc =
			call_attribute(unit, entry, DW_AT_call_return_pc, DW_AT_low_pc, &meter);
		if (!vec_push(calls, (struct call_site){ unit_address(unit, pc), entry }))
			break;
	} while (depth && c.left);
	if (!vec_sort_by_key(calls))
		calls->count = 0;
}

static const struct call_sites *calls_of(const struct unit *unit, struct function *function)
{
	struct call_sites *seen = function->calls, *mine = seen ? NULL : NEW(struct call_sites);
	if (!mine)
		return seen;
	find_call_sites(unit, function->entry, mine);
	if (atomic_compare_exchange_strong(&function->calls, &seen, mine))
		return mine;
	call_sites_free(mine);
	return seen;
}

bool unit_callee_at(struct unit *unit, uint64_t return_address, unsigned wanted,
		    struct source_frame *callee)
{
	unit = unit_with_entries(unit);
	struct function *function = function_at(unit, return_address - 1, NULL);
	const struct call_sites *calls = function ? calls_of(unit, function) : NULL;
	size_t count = calls ? vec_count_up_to(calls, return_address) : 0;
	if (!count || calls->at[count - 1].return_address != return_address)
		return false;
	struct meter meter = { unit_budget(unit) };
	struct attribute origin = call_attribute(unit, calls->at[count - 1].entry,
						 DW_AT_call_origin, DW_AT_abstract_origin, &meter);
	uint64_t offset;
	*callee = (struct source_frame){ 0 };
	if (unit_follow(&unit, origin, &offset))
		unit_name_function(unit, offset, wanted, callee, &meter);
	return callee->name || callee->linkage_name;
}
