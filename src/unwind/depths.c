// A second opinion on the size of a frame, from one sweep straight through its function. That is
// cheap enough to ask of every place. It may be wrong, so all that it does is to raise a doubt.
//
// For speed, the prologue alone is asked past a function's first 64 KiB, and where the tables lead
// to a direct call of that very function, unless it is short.
#include "unwind/cpu/path.h"
#include "unwind/walk.h"

// These are in bytes. A short function is always swept up to the place.
#define PROLOGUE_SIZE 48
#define SHORT_FUNCTION 256
#define LONGEST_SWEEP (64 * KIB)
#define UNKNOWN_DEPTH (-1)

static bool is_same_function(const struct swept_function *swept, const struct cached_rule *cached)
{
	return swept->start == cached->function && swept->module == cached->key.module;
}

static struct swept_function *swept_function_of(struct depths *depths,
						const struct cached_rule *cached)
{
	uint64_t hash = hash_u64(cached->function ^ (uint64_t)cached->key.module << 40);
	table_for_each_match(index, &depths->table, hash)
		if (is_same_function(&depths->functions.at[index], cached))
			return &depths->functions.at[index];
	uint32_t index =
		table_push(&depths->table, hash, &depths->functions,
			   (struct swept_function){ cached->function, cached->key.module });
	return index == NONE ? NULL : &depths->functions.at[index];
}

// How far the stack pointer is below where it was at the entry.
static int32_t depth_of(const struct path *path)
{
	const struct value *sp = &path->registers[path->cpu->sp];
	return sp->kind == VALUE_IS && sp->base == path->cpu->sp ? -sp->offset : UNKNOWN_DEPTH;
}

struct sweep {
	struct path path; // Its addresses are offsets in the function.
	struct bytes code;
	size_t end;
	int32_t body; // the depth at its branches, which is that of the whole frame
	bool is_body_settled;
};

// Later on, arguments that are pushed would be taken for part of the frame.
static void note_branch(struct sweep *sweep)
{
	if (!sweep->is_body_settled)
		sweep->body = MAX(sweep->body, depth_of(&sweep->path));
}

// Runs on to the next instruction that may move the stack pointer, and past it. What follows a jump
// or a return is reached by some branch, so it most likely has the whole frame.
static bool sweep_on(struct sweep *sweep)
{
	struct path *path = &sweep->path;
	const struct cpu *cpu = path->cpu;
	bool has_branched = false;
	if (cpu->skim && path->address < sweep->end)
		path->address += cpu->skim(bytes_from(sweep->code, path->address),
					   sweep->end - path->address, &has_branched);
	if (has_branched)
		note_branch(sweep);
	uint64_t address = path->address;
	if (address >= sweep->end)
		return false;
	enum flow flow = path_run(path, bytes_from(sweep->code, address)).flow;
	if (flow >= FLOW_BRANCH && flow <= FLOW_INDIRECT_JUMP)
		note_branch(sweep);
	if (flow > FLOW_BRANCH && flow != FLOW_CALL && flow != FLOW_INDIRECT_CALL) {
		sweep->is_body_settled = sweep->body;
		path->registers[cpu->sp] =
			(struct value){ -sweep->body, .kind = VALUE_IS, .base = cpu->sp };
	}
	return path->address != address;
}

// Its changes have to be the last in the list, for more to be added.
static bool move_to_end(struct depths *depths, struct swept_function *swept)
{
	if (swept->first + swept->count == depths->changes.count)
		return true;
	if (!vec_reserve(&depths->changes, swept->count))
		return false;
	size_t first = depths->changes.count;
	for (size_t i = 0; i < swept->count; i++)
		depths->changes.at[depths->changes.count++] = depths->changes.at[swept->first + i];
	swept->first = first;
	return true;
}

// Goes on from where the last sweep of the function stopped, to `size` or just past it.
static void sweep_function(struct depths *depths, struct swept_function *swept,
			   const struct site *site, uint32_t size)
{
	const struct cpu *cpu = site->cpu;
	struct sweep sweep;
	if (!move_to_end(depths, swept))
		return;
	int32_t depth = swept->count ? vec_last(&depths->changes)->depth : 0;
	path_start(&sweep.path, cpu, swept->size, site->is_thumb);
	sweep.path.registers[cpu->sp].offset = -depth;
	if (depth == UNKNOWN_DEPTH)
		path_forget(&sweep.path, cpu->sp);
	sweep.code = site_code_at(site, swept->start);
	sweep.end = MIN(size, sweep.code.size);
	sweep.body = swept->body;
	sweep.is_body_settled = swept->is_body_settled;
	while (sweep_on(&sweep)) {
		if (depth_of(&sweep.path) == depth)
			continue;
		depth = depth_of(&sweep.path);
		swept->count += vec_push(&depths->changes,
					 (struct depth_change){ sweep.path.address, depth });
	}
	swept->size = MAX(sweep.path.address, size);
	swept->body = sweep.body;
	swept->is_body_settled = sweep.is_body_settled;
}

static int32_t depth_at(const struct depths *depths, const struct swept_function *swept,
			uint64_t offset)
{
	uint32_t low = 0, high = swept->count;
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (depths->changes.at[swept->first + middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? depths->changes.at[swept->first + low - 1].depth : 0;
}

bool depths_bear_out(struct depths *depths, const struct site *site,
		     const struct cached_rule *cached, bool is_prologue_enough)
{
	struct swept_function *swept = swept_function_of(depths, cached);
	uint64_t offset = site_instruction(site) - cached->function;
	int32_t told =
		cached->rule.cfa_offset - (cpu_has_link(site->cpu) ? 0 : site->cpu->word_size);
	if (!swept)
		return false;
	if (offset >= LONGEST_SWEEP ||
	    (is_prologue_enough && cached->function_size > SHORT_FUNCTION)) {
		if (swept->size < PROLOGUE_SIZE)
			sweep_function(depths, swept, site, PROLOGUE_SIZE);
		if (offset >= PROLOGUE_SIZE &&
		    told >= MAX(swept->body, depth_at(depths, swept, PROLOGUE_SIZE)))
			return true;
	}
	// To go a fair part further each time keeps the work linear.
	if (offset > swept->size && offset < LONGEST_SWEEP)
		sweep_function(
			depths, swept, site,
			MIN(MAX(offset, swept->size + swept->size / 8), cached->function_size));
	return offset < LONGEST_SWEEP && depth_at(depths, swept, offset) == told;
}

void depths_free(struct depths *depths)
{
	vec_free(&depths->functions);
	vec_free(&depths->changes);
	table_free(&depths->table);
}
