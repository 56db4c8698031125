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

// Times and weights go as changes from the last. Samples whose time is unknown are in the
// aggregates, but have no place on the timeline.
static bool add_samples(const struct profile *profile, struct text *out)
{
	CLEANUP(text_free) struct text times = { 0 }, weights = { 0 }, aggregates = { 0 };
	struct timed_sample last = { .time = profile->first_time };
	int64_t count = 0;
	vec_for_each(sample, &profile->timeline) {
		if (!sample->time)
			continue;
		add_number(&times, (int64_t)(sample->time - last.time));
		add_number(&weights, (int64_t)(sample->weight - last.weight));
		add_number(&aggregates, sample->aggregate);
		last = *sample;
		count++;
	}
	struct text *columns[] = { &times, &weights, &aggregates };
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		if (!text_string(columns[i]))
			return false;
		add_number(out, count);
		text_add(out, columns[i]->at, columns[i]->size);
	}
	return true;
}

bool html_write_columns(const struct profile *profile, const struct linetree *tree,
			struct text *out)
{
	add_tree(tree, out);
	add_aggregates(profile, tree, out);
	return add_samples(profile, out);
}
