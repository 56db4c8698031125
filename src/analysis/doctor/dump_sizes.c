#include "analysis/doctor/dump_sizes.h"

#include <inttypes.h>

#include "source/perf/layout.h"

// Sizes are advised in these steps.
#define GRAIN KIB
// What a record holds besides the dump, at the most: the kernel shortens the dump to make room.
#define RECORD_OVERHEAD (2 * KIB)

// The highest outermost frame of a thread.
struct thread_top {
	int32_t tid;
	uint64_t sp;
};

// The cut stacks of one thread whose dumps start in the same grain.
struct cut_stacks {
	int32_t tid;
	uint64_t start;
	uint64_t reached;     // the highest stack pointer that they were unwound to
	uint64_t mapping_end; // 0 if unknown
	uint64_t samples;
};

static struct thread_top *top_of(const struct dump_sizes *sizes, int32_t tid)
{
	table_for_each_match(index, &sizes->top_table, hash_u64(tid))
		if (sizes->tops.at[index].tid == tid)
			return &sizes->tops.at[index];
	return NULL;
}

// After an exec the thread has a new stack, so a top that is far from the last replaces it.
static bool note_top(struct dump_sizes *sizes, int32_t tid, uint64_t sp)
{
	struct thread_top *top = top_of(sizes, tid);
	if (!top)
		return table_push(&sizes->top_table, hash_u64(tid), &sizes->tops,
				  (struct thread_top){ tid, sp }) != NONE;
	top->sp = top->sp - sp < GRAIN ? top->sp : sp;
	return true;
}

static bool note_cut(struct dump_sizes *sizes, struct cut_stacks cut)
{
	uint64_t hash = hash_mix(cut.tid, cut.start);
	table_for_each_match(index, &sizes->cut_table, hash) {
		struct cut_stacks *known = &sizes->cuts.at[index];
		if (known->tid == cut.tid && known->start == cut.start) {
			known->reached = MAX(known->reached, cut.reached);
			known->samples++;
			return true;
		}
	}
	return table_push(&sizes->cut_table, hash, &sizes->cuts, cut) != NONE;
}

struct unspool_error *dump_sizes_observe(struct dump_sizes *sizes, const struct profile *profile,
					 const struct observed_sample *sample)
{
	(void)profile;
	if (sample->end != END_ENTRY && sample->end != END_DUMP_TOO_SMALL)
		return NULL;
	int32_t tid = sample->event->tid;
	struct stack_span span = stack_span_of(sample);
	uint64_t start = span.start, reached = span.reached;
	if (sample->end == END_ENTRY) {
		// Stitched frames have the offsets of other dumps.
		for (size_t i = 0; i < sample->frame_count; i++)
			if (sample->frames[i].module == MODULE_ID_MARKER)
				return NULL;
		TRY_ALLOC(!reached || note_top(sizes, tid, reached));
		return NULL;
	}
	const struct mapping *stack = space_find(sample->request->user, reached);
	TRY_ALLOC(note_cut(sizes, (struct cut_stacks){ tid, start - start % GRAIN, reached,
						       stack ? stack->end : 0, 1 }));
	return NULL;
}

// 0 if nothing tells.
static uint64_t size_needed(const struct dump_sizes *sizes, const struct cut_stacks *cut)
{
	const struct thread_top *top = top_of(sizes, cut->tid);
	uint64_t furthest = cut->mapping_end ? cut->mapping_end : cut->reached + 8 * MIB;
	uint64_t end =
		top && top->sp > cut->reached && top->sp <= furthest ? top->sp : cut->mapping_end;
	return end ? align_up(end - cut->start, GRAIN) : 0;
}

struct needs {
	uint64_t enough;  // for all that any dump can hold
	uint64_t largest; // of all
	uint64_t helped;  // samples
};

static struct needs sum_needs(const struct dump_sizes *sizes)
{
	struct needs needs = { 0 };
	vec_for_each(cut, &sizes->cuts) {
		uint64_t size = size_needed(sizes, cut);
		needs.largest = MAX(needs.largest, size);
		if (size && size <= LARGEST_RECORD - RECORD_OVERHEAD) {
			needs.enough = MAX(needs.enough, size);
			needs.helped += cut->samples;
		}
	}
	return needs;
}

static bool advise_exactly(struct finding *finding, struct needs needs, struct arena *arena)
{
	finding->dump_size = needs.enough;
	if (!needs.helped) {
		finding->command = "perf record --call-graph fp";
		finding->fix =
			arena_format(arena,
				     "The stacks are up to %" PRIu64 " KiB deep, and a dump is "
				     "under 64 KiB. Build with -fno-omit-frame-pointer and let the "
				     "kernel follow the frames.",
				     needs.largest / KIB);
		return finding->fix;
	}
	finding->command =
		arena_format(arena, "perf record --call-graph dwarf,%" PRIu64, needs.enough);
	const char *part = needs.helped == finding->samples
				   ? "all"
				   : arena_format(arena, "%" PRIu64 "%%",
						  100 * needs.helped / finding->samples);
	finding->fix =
		arena_format(arena,
			     "Dumps of %" PRIu64 " bytes would have held %s of these stacks. "
			     "Try --stitch, or record again.",
			     needs.enough, part ? part : "some");
	return finding->command && finding->fix;
}

struct unspool_error *dump_sizes_advise(const struct dump_sizes *sizes,
					const struct profile *profile, struct diagnosis *diagnosis)
{
	struct needs needs = sum_needs(sizes);
	vec_for_each(finding, &diagnosis->findings)
		if (finding->cause == CAUSE_DUMP_TOO_SMALL && needs.largest)
			TRY_ALLOC(advise_exactly(finding, needs, &diagnosis->arena) &&
				  advise_for_recorder(profile, finding, &diagnosis->arena));
	return NULL;
}

void dump_sizes_free(struct dump_sizes *sizes)
{
	vec_free(&sizes->tops);
	vec_free(&sizes->cuts);
	table_free(&sizes->top_table);
	table_free(&sizes->cut_table);
}
