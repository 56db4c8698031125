// Decoding blocks and keeping them. The slow work is done outside the lock, and the loser of a race
// throws its own away.
#include "pt/decode/code.h"

#include "pt/budget.h"

#define LONGEST_BLOCK (BLOCK_MAX_INSTRUCTIONS * X86_LONGEST)

void code_free(struct code *code)
{
	elf_close(code->kcore);
	vec_free(&code->images);
	vec_free(&code->blocks);
	vec_free(&code->routines);
	table_free(&code->block_table);
	table_free(&code->routine_table);
	table_free(&code->family_table);
	arena_free(&code->arena);
}

static bool is_same_family(const struct routine *a, const struct routine *b)
{
	if (a->module != b->module || !a->symbol != !b->symbol)
		return false;
	return a->symbol ? a->stem_length == b->stem_length &&
				   memcmp(a->symbol, b->symbol, a->stem_length) == 0
			 : a->start == b->start;
}

// The first routine of a family stands for it. NULL if memory ran out.
static const struct routine *intern_family(struct code *code, const struct routine *routine)
{
	uint64_t hash = hash_mix(routine->symbol ? hash_bytes(routine->symbol, routine->stem_length)
						 : hash_u64(routine->start),
				 routine->module->id);
	table_for_each_match(index, &code->family_table, hash)
		if (is_same_family(code->routines.at[index], routine))
			return code->routines.at[index];
	return table_add(&code->family_table, hash, routine->number) ? routine : NULL;
}

static const struct routine *intern_routine(struct code *code, const struct routine *model)
{
	uint64_t hash =
		hash_mix(hash_mix(hash_u64(model->start), (uintptr_t)model->module), model->end);
	table_for_each_match(index, &code->routine_table, hash) {
		const struct routine *known = code->routines.at[index];
		if (known->module == model->module && known->start == model->start &&
		    known->end == model->end)
			return known;
	}
	struct routine *routine = ARENA_NEW(&code->arena, struct routine);
	if (!routine)
		return NULL;
	*routine = *model;
	routine->number = table_push(&code->routine_table, hash, &code->routines, routine);
	if (routine->number == NONE)
		return NULL;
	if (routine->symbol || routine->end)
		routine->family = intern_family(code, routine);
	return routine;
}

static uint64_t hash_of(const struct block *key)
{
	uint64_t hash = hash_mix(hash_u64(key->offset), (uintptr_t)key->routine->module);
	return hash_mix(hash, (uint64_t)key->generation << 16 | key->mode << 8 |
				      (key->is_cut ? key->count + 1 : 0));
}

static const struct block *find_block(const struct code *code, const struct block *key)
{
	table_for_each_match(index, &code->block_table, hash_of(key)) {
		const struct block *block = code->blocks.at[index];
		if (block->offset == key->offset &&
		    block->routine->module == key->routine->module &&
		    block->generation == key->generation && block->mode == key->mode &&
		    block->is_cut == key->is_cut && (!key->is_cut || block->count == key->count))
			return block;
	}
	return NULL;
}

// Call it with the lock held.
static const struct block *intern_block(struct code *code, const struct block *model,
					const uint8_t *lengths)
{
	const struct block *known = find_block(code, model);
	if (known)
		return known;
	struct block *block = arena_alloc(&code->arena, sizeof *block + model->count + model->size);
	if (!block)
		return NULL;
	memcpy(block, model, sizeof *block);
	memcpy(block->lengths, lengths, model->count);
	block->bytes = memcpy(block->lengths + model->count, model->bytes, model->size);
	block->end = block->offset + block->size;
	block->last = block;
	block->parts = &block->last;
	block->part_count = 1;
	block->routine = intern_routine(code, model->routine);
	if (!block->routine)
		return NULL;
	block->number = table_push(&code->block_table, hash_of(block), &code->blocks, block);
	return block->number == NONE ? NULL : block;
}

// A block also ends where its function does.
static void decode_instructions(struct block *block, uint8_t *lengths, struct bytes bytes)
{
	const struct routine *routine = block->routine;
	while (block->kind == BRANCH_NONE && block->count < BLOCK_MAX_INSTRUCTIONS) {
		struct x86_instruction instruction =
			x86_decode(bytes_from(bytes, block->size), block->mode);
		if (!instruction.length)
			return;
		lengths[block->count++] = instruction.length;
		block->size += instruction.length;
		block->kind = instruction.branch;
		block->displacement = instruction.displacement;
		block->flags |= instruction.enters_guest ? BLOCK_ENTERS_GUEST : 0;
		if (block->kind == BRANCH_CALL && !block->displacement) {
			block->kind = BRANCH_JUMP;
			block->flags |= BLOCK_CALLS_NEXT;
		}
		if (routine->end && block->offset + block->size >= routine->end)
			return;
	}
}

static unsigned flags_at(const struct routine *routine, uint64_t offset)
{
	unsigned flags = code_is_entry_point(routine->module, offset) ? BLOCK_STARTS_PROGRAM : 0;
	if (!routine->end || routine->start != offset || routine->is_cold_part)
		return flags;
	bool switches = routine->module->is_kernel && same_string(routine->symbol, "__switch_to");
	return flags | BLOCK_STARTS_FUNCTION | (switches ? BLOCK_SWITCHES_THREAD : 0);
}

const struct block *code_block_at(struct code *code, const struct code_view *view,
				  const struct region *region, uint64_t address)
{
	if (!region->module || !region->has_offsets)
		return NULL;
	uint8_t bytes[LONGEST_BLOCK], lengths[BLOCK_MAX_INSTRUCTIONS];
	struct routine routine = { region->module };
	struct block model = {
		.offset = address + region->to_offset,
		.routine = &routine,
		.mode = view->mode,
		.generation = is_kernel_address(address) ? view->generation : 0,
		.bytes = bytes,
	};
	pthread_mutex_lock(&code->lock);
	const struct block *block = find_block(code, &model);
	pthread_mutex_unlock(&code->lock);
	if (block || code->work > code->most_work)
		return block;
	size_t size = code_read(code, region, model.generation, address, bytes, sizeof bytes);
	if (!size)
		return NULL;
	routine = code_symbolize_routine(region->module, model.offset);
	model.flags = flags_at(&routine, model.offset);
	decode_instructions(&model, lengths, (struct bytes){ bytes, size });
	code->work += COST_OF_CODE + model.size * COST_OF_CODE_BYTE;
	if (!model.count)
		return NULL;
	pthread_mutex_lock(&code->lock);
	block = intern_block(code, &model, lengths);
	pthread_mutex_unlock(&code->lock);
	return block;
}

const struct block *code_cut_block(struct code *code, const struct block *block, unsigned count)
{
	struct block model = {
		.offset = block->offset,
		.routine = block->routine,
		.count = count,
		.flags = block->flags & ~(BLOCK_ENTERS_GUEST | BLOCK_CALLS_NEXT),
		.mode = block->mode,
		.generation = block->generation,
		.is_cut = true,
		.bytes = block->bytes,
	};
	for (unsigned i = 0; i < count; i++)
		model.size += block->lengths[i];
	pthread_mutex_lock(&code->lock);
	const struct block *cut = intern_block(code, &model, block->lengths);
	pthread_mutex_unlock(&code->lock);
	return cut;
}
