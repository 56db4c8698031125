#include "sink/export/html/columns.h"

#include "encode/protobuf.h"

static inline void add_number(struct text *out, int64_t value)
{
	protobuf_varint(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

// `value` is an expression of `item`.
#define ADD_COLUMN(out, vec, value)                        \
	do {                                               \
		add_number(out, (int64_t)(vec)->count);    \
		vec_for_each(item, vec)                    \
			add_number(out, (int64_t)(value)); \
	} while (0)

static void add_tree(const struct linetree *tree, struct text *out)
{
	ADD_COLUMN(out, &tree->sites, item->function);
	ADD_COLUMN(out, &tree->sites, (int32_t)item->file);
	ADD_COLUMN(out, &tree->sites, item->line);
	ADD_COLUMN(out, &tree->nodes, 2 * (uint64_t)item->site + item->is_inlined);
	ADD_COLUMN(out, &tree->nodes, item->size);
}

static void add_aggregates(const struct profile *profile, const struct linetree *tree,
			   struct text *out)
{
	ADD_COLUMN(out, &profile->aggregates, item->key.event_type);
	ADD_COLUMN(out, &profile->aggregates, item->key.task);
	ADD_COLUMN(out, &profile->aggregates, tree->aggregate_nodes[item - profile->aggregates.at]);
	ADD_COLUMN(out, &profile->aggregates, MIN(item->samples, INT64_MAX));
	ADD_COLUMN(out, &profile->aggregates, MIN(item->weight, INT64_MAX));
}

// Three columns that are filled side by side.
struct triples {
	struct text columns[3];
	int64_t count;
};

static void triples_free(struct triples *triples)
{
	for (size_t i = 0; i < ARRAY_SIZE(triples->columns); i++)
		text_free(&triples->columns[i]);
}

static inline void triples_add(struct triples *triples, uint64_t a, uint64_t b, uint64_t c)
{
	add_number(&triples->columns[0], (int64_t)a);
	add_number(&triples->columns[1], (int64_t)b);
	add_number(&triples->columns[2], (int64_t)c);
	triples->count++;
}

static bool triples_write(struct triples *triples, struct text *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(triples->columns); i++) {
		if (!text_string(&triples->columns[i]))
			return false;
		add_number(out, triples->count);
		text_add(out, triples->columns[i].at, triples->columns[i].size);
	}
	return true;
}

// Times, weights and the numbers of samples go as changes from the last. Samples whose time is
// unknown are in the aggregates, but have no place on the timeline.
static bool add_samples(const struct profile *profile, struct page_heap heap, struct text *out)
{
	CLEANUP(triples_free) struct triples samples = { 0 }, blocks = { 0 };
	struct timed_sample last = { .time = profile->first_time };
	int64_t last_block = 0;
	size_t next = 0;
	vec_for_each(sample, &profile->timeline) {
		if (!sample->time)
			continue;
		const struct aggregate_key *key = &profile->aggregates.at[sample->aggregate].key;
		const struct lifetime *block =
			heap.lifetimes && key->event_type == heap.event_type
				? lifetimes_find(heap.lifetimes, &next, sample->time,
						 profile->tasks.at[key->task].tid)
				: NULL;
		if (block) {
			triples_add(&blocks, samples.count - last_block, block->count,
				    block->end == NEVER
					    ? NEVER
					    : MAX(block->end, block->start) - block->start);
			last_block = samples.count;
		}
		triples_add(&samples, sample->time - last.time, sample->weight - last.weight,
			    sample->aggregate);
		last = *sample;
	}
	return triples_write(&samples, out) && triples_write(&blocks, out);
}

bool html_write_columns(const struct profile *profile, const struct linetree *tree,
			struct page_heap heap, struct text *out)
{
	add_tree(tree, out);
	add_aggregates(profile, tree, out);
	return add_samples(profile, heap, out);
}
