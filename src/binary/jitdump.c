#include "binary/jitdump.h"

#include "base/sorted.h"
#include "base/table.h"

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define FLAG_COUNTS_CYCLES 1
#define V8_PADDING 0xdeadbeef

#define LARGEST_CODE (64 * MIB)
#define CODE_ALIGNMENT 64
#define BLOCK_SHIFT 10
// Of the code that has been in one block, how much a search looks at.
#define LONGEST_SEARCH 4096

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_RULES,
};

// A placement is listed under each block of addresses that it touches, in the order of time.
struct jit_block {
	uint64_t number;
	uint64_t placement;
};

struct parser {
	struct jitdump *dump;
	uint64_t lines_at, lines_address, rules_at; // for the next load
	VEC(uint64_t) numbers;			    // that the runtime gave to `codes`
	struct table by_number;			    // filled only if code moves
	size_t block_count, most_blocks;
};

static uint64_t position_of(const struct jitdump *dump, const void *at)
{
	return (const uint8_t *)at - dump->file.at;
}

static void read_header(struct jitdump *dump)
{
	struct cursor c = cursor_over(dump->file, false);
	uint32_t magic = take_u32(&c);
	dump->swap = c.swap = magic != MAGIC;
	cursor_skip(&c, 4); // version
	uint32_t size = take_u32(&c);
	dump->machine = take_u32(&c);
	dump->is_from_v8 = take_u32(&c) == V8_PADDING;
	cursor_skip(&c, 4); // pid
	dump->opened = take_u64(&c);
	dump->counts_cycles = take_u64(&c) & FLAG_COUNTS_CYCLES;
	if (c.failed)
		return; // the runtime has yet to flush it
	if ((magic != MAGIC && magic != __builtin_bswap32(MAGIC)) || size < HEADER_SIZE)
		dump->damage = "this is not a jitdump file";
	else
		dump->end = size;
}

static const char *place(struct parser *parser, struct jit_placement placement)
{
	if (placement.address + placement.size < placement.address)
		return "code reaches past the last address";
	parser->block_count += (placement.size >> BLOCK_SHIFT) + 2;
	if (parser->block_count > parser->most_blocks)
		return "the records name far more code than the file holds";
	return !placement.size || vec_push(&parser->dump->placements, placement) ? NULL
										 : "out of memory";
}

static const char *read_load(struct parser *parser, struct cursor c, uint64_t time)
{
	struct jitdump *dump = parser->dump;
	cursor_skip(&c, 16); // pid, tid, and the address once more
	uint64_t address = take_u64(&c), size = take_u64(&c), number = take_u64(&c);
	const char *name = take_string(&c);
	if (c.failed || size > LARGEST_CODE)
		return "a record of new code is damaged";
	struct jit_code code = {
		.offset = dump->end_offset,
		.name_at = position_of(dump, name),
		.bytes_at = size <= c.left ? position_of(dump, c.at) + c.left - size : 0,
		.lines_at = parser->lines_address == address ? parser->lines_at : 0,
		.rules_at = parser->rules_at,
		.size = size,
	};
	parser->lines_at = parser->rules_at = 0;
	dump->end_offset += align_up(size + 1, CODE_ALIGNMENT);
	if (!vec_push(&dump->codes, code) || !vec_push(&parser->numbers, number))
		return "out of memory";
	return place(parser, (struct jit_placement){ time, address, dump->codes.count - 1, size });
}

static uint32_t code_numbered(struct parser *parser, uint64_t number)
{
	table_for_each_match(index, &parser->by_number, hash_u64(number))
		if (parser->numbers.at[index] == number)
			return index;
	return NONE;
}

static const char *read_move(struct parser *parser, struct cursor c, uint64_t time, size_t *indexed)
{
	cursor_skip(&c, 24); // pid, tid, the new address, the old one
	uint64_t address = take_u64(&c);
	cursor_skip(&c, 8); // size
	uint64_t number = take_u64(&c);
	if (c.failed)
		return "a record of moved code is damaged";
	for (; *indexed < parser->numbers.count; ++*indexed) {
		uint64_t hash = hash_u64(parser->numbers.at[*indexed]);
		uint32_t namesake = code_numbered(parser, parser->numbers.at[*indexed]);
		if (namesake != NONE)
			table_remove(&parser->by_number, hash, namesake);
		if (!table_add(&parser->by_number, hash, *indexed))
			return "out of memory";
	}
	uint32_t code = code_numbered(parser, number);
	return code == NONE
		       ? NULL
		       : place(parser, (struct jit_placement){ time, address, code,
							       parser->dump->codes.at[code].size });
}

// A last record that is not all there is no damage: the runtime is still at work, or was killed.
static void read_records(struct parser *parser)
{
	struct jitdump *dump = parser->dump;
	struct cursor rest = cursor_at(dump->file, dump->end, dump->swap);
	for (size_t indexed = 0; rest.left >= RECORD_HEADER_SIZE;) {
		uint64_t record_at = position_of(dump, rest.at);
		uint32_t type = take_u32(&rest), size = take_u32(&rest);
		uint64_t time = take_u64(&rest);
		struct cursor body = take_cursor(&rest, (uint64_t)size - RECORD_HEADER_SIZE);
		if (size < RECORD_HEADER_SIZE)
			dump->damage = "a record is shorter than its header";
		else if (body.failed)
			return;
		else if (type == RECORD_LOAD)
			dump->damage = read_load(parser, body, time);
		else if (type == RECORD_MOVE)
			dump->damage = read_move(parser, body, time, &indexed);
		if (dump->damage) {
			dump->end = record_at;
			return;
		}
		if (type == RECORD_LINES) {
			parser->lines_at = record_at;
			parser->lines_address = take_u64(&body);
		} else if (type == RECORD_RULES) {
			parser->rules_at = record_at;
		} else {
			dump->end = record_at + size;
		}
	}
}

static void list_blocks(struct jitdump *dump, size_t count)
{
	if (!vec_sort_by_key(&dump->placements) || !vec_reserve(&dump->blocks, count))
		return;
	for (size_t i = 0; i < dump->placements.count; i++) {
		const struct jit_placement *placement = &dump->placements.at[i];
		uint64_t last = (placement->address + placement->size - 1) >> BLOCK_SHIFT;
		for (uint64_t block = placement->address >> BLOCK_SHIFT; block <= last; block++)
			dump->blocks.at[dump->blocks.count++] = (struct jit_block){ block, i };
	}
	if (!vec_sort_by_key(&dump->blocks))
		dump->blocks.count = 0;
}

// V8 and CPython stamp the header by the wall clock. V8 logs its built-in code straight after.
static uint64_t time_of_opening(const struct jitdump *dump)
{
	uint64_t first = dump->placements.count ? dump->placements.at[0].time : 0;
	if (dump->is_from_v8)
		return first;
	return dump->opened <= first && first - dump->opened < 60 * NS_PER_SECOND ? dump->opened
										  : 0;
}

void jitdump_parse(struct jitdump *dump, struct bytes file, const struct jitdump *earlier)
{
	*dump = (struct jitdump){ .file = file };
	read_header(dump);
	if (!dump->end)
		return;
	if (earlier && earlier->end) {
		dump->end = earlier->end;
		dump->end_offset = earlier->end_offset;
	}
	struct parser parser = { dump, .most_blocks = MIB + file.size / 8 };
	read_records(&parser);
	vec_free(&parser.numbers);
	table_free(&parser.by_number);
	list_blocks(dump, parser.block_count);
	dump->opened = earlier && earlier->opened ? earlier->opened : time_of_opening(dump);
}

void jitdump_free(struct jitdump *dump)
{
	vec_for_each(code, &dump->codes) {
		binary_free(code->binary);
		free(code->lines);
	}
	vec_free(&dump->codes);
	vec_free(&dump->placements);
	vec_free(&dump->blocks);
}

// How many entries come before those of `block` that are later than `time`.
static size_t count_until(const struct jitdump *dump, uint64_t block, uint64_t time)
{
	size_t low = 0, high = dump->blocks.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct jit_block *entry = &dump->blocks.at[middle];
		if (entry->number < block ||
		    (entry->number == block && dump->placements.at[entry->placement].time <= time))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void jitdump_search(const struct jitdump *dump, struct jit_search *search)
{
	uint64_t block = search->address >> BLOCK_SHIFT;
	size_t count = count_until(dump, block, search->latest);
	for (size_t i = count; i && dump->blocks.at[i - 1].number == block; i--) {
		const struct jit_placement *placement =
			&dump->placements.at[dump->blocks.at[i - 1].placement];
		search->is_contested |= count - i >= LONGEST_SEARCH;
		if (search->address - placement->address < placement->size) {
			const struct jit_code *code = &dump->codes.at[placement->code];
			if (search->name) {
				search->is_contested |=
					!same_string(search->name, jitdump_name_of(dump, code));
			} else {
				search->name = jitdump_name_of(dump, code);
				search->start = placement->address;
				search->size = placement->size;
				search->offset = code->offset;
			}
			search->is_settled = placement->time <= search->earliest;
		}
		search->is_settled |= search->is_contested;
		if (search->is_settled)
			return;
	}
}

struct jit_code *jitdump_code_at(const struct jitdump *dump, uint64_t offset)
{
	size_t count = vec_count_up_to(&dump->codes, offset);
	struct jit_code *code = count ? &dump->codes.at[count - 1] : NULL;
	return code && offset - code->offset < code->size ? code : NULL;
}
