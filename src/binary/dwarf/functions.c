// From an address to its function, and to the calls that were inlined there.
#include "base/limits.h"
#include "binary/dwarf/skip.h"

#define CODE_SLOTS (1U << SLOT_LOW_PC | 1U << SLOT_RANGES)
// Of stepping over one, besides its bytes.
#define COST_OF_ENTRY 8

// A function's own body, or a call inlined in it. Outer ones come first.
struct scope {
	uint64_t entry;	 // its offset in the unit
	uint32_t parent; // NONE for the body
	uint32_t call_file, call_line, call_column;
};

struct function {
	uint64_t entry;
	struct once once;
	VEC(struct scope) scopes;
	struct ranges inlined; // scopes by address
};

struct functions {
	VEC(struct function) all;
	struct ranges ranges;
	bool is_partial; // the scan jumped over entries that may hold functions
};

void functions_free(struct functions *functions)
{
	if (!functions)
		return;
	vec_for_each(function, &functions->all) {
		vec_free(&function->scopes);
		vec_free(&function->inlined);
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

static void take_function(const struct unit *unit, struct cursor *c, const struct abbrev *abbrev,
			  uint64_t offset, enum scan scan, struct functions *functions,
			  struct meter *meter)
{
	struct entry entry;
	take_slots(unit, c, abbrev, CODE_SLOTS | 1U << SLOT_HIGH_PC | 1U << SLOT_SIBLING, &entry);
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

static uint32_t take_inlined_call(const struct unit *unit, struct cursor *c,
				  const struct abbrev *abbrev, struct function *function,
				  struct scope scope, struct meter *meter)
{
	struct entry entry;
	take_entry(unit, c, abbrev, &entry);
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

static struct function *function_at(struct unit *unit, uint64_t address)
{
	const struct functions *functions = functions_of(unit, SCAN_QUICK);
	const struct range *range = functions ? ranges_find(&functions->ranges, address) : NULL;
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

size_t unit_frames_at(struct unit *unit, uint64_t address, unsigned wanted,
		      struct source_frame *frames)
{
	struct unit *entries = unit_with_entries(unit);
	const struct function *function = function_at(entries, address);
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
		*frame = (struct source_frame){ 0 };
		unit_name_function(entries, scope->entry, wanted, frame, &meter);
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
