// The large tables of the viewer's data, which would be slow to parse as JSON. They go column by
// column, each a count and then that many numbers, all as zigzag varints. viewer/columns.js reads
// them in the same order.
#pragma once

#include "analysis/linetree.h"

// False if memory ran out.
bool html_write_columns(const struct profile *profile, const struct linetree *tree,
			struct text *out) MUST_CHECK;
