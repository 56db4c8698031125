#include "binary/jit/dump.h"

#include "base/sorted.h"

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

struct parser {
	struct jitdump *dump;
	uint64_t lines_at, lines_address, rules_at; // for the next load
	VEC(uint64_t) numbers;			    // that the runtime gave to `codes`
	struct table by_number;			    // filled only if code moves
	VEC(struct jit_placement) placements;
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
	dump->unix_time = dump->is_from_v8 ? dump->opened * 1000 : 0;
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
	return !placement.size || vec_push(&parser->placements, placement) ? NULL : "out of memory";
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
	dump->last_offset = code.offset;
	dump->end_offset += align_up(size + 1, CODE_ALIGNMENT);
	if (!vec_push(&dump->codes, code) || !vec_push(&parser->numbers, number))
		return "out of memory";
	return place(parser, (struct jit_placement){ time, address, code.offset, size });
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
	uint32_t index = code_numbered(parser, number);
	if (index == NONE)
		return NULL;
	const struct jit_code *code = &parser->dump->codes.at[index];
	return place(parser, (struct jit_placement){ time, address, code->offset, code->size });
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
			dump->last_time = MAX(dump->last_time, time);
		}
	}
}

static struct jit_block *find_block(const struct jitdump *dump, uint64_t number)
{
	table_for_each_match(index, &dump->block_table, hash_u64(number))
		if (dump->blocks.at[index].number == number)
			return &dump->blocks.at[index];
	return NULL;
}

static uint64_t last_block_of(const struct jit_placement *placement)
{
	return (placement->address + placement->size - 1) >> BLOCK_SHIFT;
}

static bool count_in_block(struct jitdump *dump, uint64_t number)
{
	struct jit_block *block = find_block(dump, number);
	if (block)
		return ++block->count;
	return table_push(&dump->block_table, hash_u64(number), &dump->blocks,
			  (struct jit_block){ number, .count = 1 }) != NONE;
}

// Threads may write their records a little out of order.
static bool sort_into_blocks(struct parser *parser)
{
	struct jitdump *dump = parser->dump;
	if (!vec_sort_by_key(&parser->placements))
		return false;
	vec_for_each(each, &parser->placements)
		for (uint64_t at = each->address >> BLOCK_SHIFT; at <= last_block_of(each); at++)
			if (!count_in_block(dump, at))
				return false;
	size_t total = 0;
	vec_for_each(block, &dump->blocks) {
		block->first = total;
		total += block->count;
		block->count = 0;
	}
	if (!vec_reserve(&dump->placements, total))
		return false;
	dump->placements.count = total;
	vec_for_each(each, &parser->placements) {
		for (uint64_t at = each->address >> BLOCK_SHIFT; at <= last_block_of(each); at++) {
			struct jit_block *block = find_block(dump, at);
			dump->placements.at[block->first + block->count++] = *each;
		}
	}
	return true;
}

// V8 and CPython stamp the header by the wall clock. V8 logs its built-in code straight after.
static uint64_t time_of_opening(const struct jitdump *dump, uint64_t first)
{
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
		dump->last_offset = earlier->last_offset;
		dump->last_time = earlier->last_time;
	}
	struct parser parser = { dump, .most_blocks = MIN(MIB + file.size / 32, INT32_MAX) };
	read_records(&parser);
	vec_free(&parser.numbers);
	table_free(&parser.by_number);
	if (!sort_into_blocks(&parser))
		table_free(&dump->block_table);
	uint64_t first = parser.placements.count ? parser.placements.at[0].time : 0;
	vec_free(&parser.placements);
	dump->opened = earlier && earlier->opened ? earlier->opened : time_of_opening(dump, first);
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
	table_free(&dump->block_table);
}

static const char *name_of(const struct jitdump *dump, const struct jit_placement *placement)
{
	return jitdump_name_of(dump, jitdump_code_at(dump, placement->offset));
}

static void consider(const struct jitdump *dump, const struct jit_placement *placement,
		     struct jit_search *search)
{
	search->is_settled = placement->time <= search->earliest;
	if (search->found.size) {
		search->is_contested = !same_string(name_of(search->found_in, &search->found),
						    name_of(dump, placement));
		return;
	}
	search->found = *placement;
	search->found_in = dump;
}

void jitdump_search(const struct jitdump *dump, struct jit_search *search)
{
	const struct jit_block *block = find_block(dump, search->address >> BLOCK_SHIFT);
	if (!block)
		return;
	const struct jit_placement *placements = &dump->placements.at[block->first];
	size_t count = count_up_to(placements, block->count, sizeof *placements, search->latest);
	for (size_t i = count; i-- && !search->is_settled;) {
		if (search->address - placements[i].address < placements[i].size)
			consider(dump, &placements[i], search);
		search->is_contested |= !search->is_settled && count - i >= LONGEST_SEARCH;
		search->is_settled |= search->is_contested;
	}
}

struct jit_code *jitdump_code_at(const struct jitdump *dump, uint64_t offset)
{
	size_t count = vec_count_up_to(&dump->codes, offset);
	struct jit_code *code = count ? &dump->codes.at[count - 1] : NULL;
	return code && offset - code->offset < code->size ? code : NULL;
}
