// The large tables of the viewer's data, which would be slow to parse as JSON. They go column by
// column, each a count and then that many numbers, all as zigzag varints. viewer/columns.js reads
// them in the same order.
#pragma once

#include "analysis/linetree.h"
#include "sink/export/html/lifetimes.h"

// The allocations of a profile.
struct page_heap {
	const struct lifetimes *lifetimes; // This is NULL if they are unknown.
	uint32_t event_type;
};

// False if memory ran out.
bool html_write_columns(const struct profile *profile, const struct linetree *tree,
			struct page_heap heap, struct text *out) MUST_CHECK;
