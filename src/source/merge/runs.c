#include "source/merge/runs.h"

#include "base/file.h"
#include "base/sorted.h"

void runs_drop_pages(struct runs *runs)
{
	file_drop_pages(runs->file);
	runs->touched = 0;
}

bool runs_rewind(struct runs *runs)
{
	runs->started = runs->heap.count = 0;
	return vec_sort_by_key(&runs->all);
}

void runs_free(struct runs *runs)
{
	vec_free(&runs->all);
	vec_free(&runs->heap);
}

void runs_start_due(struct runs *runs)
{
	for (; runs_next_is_due(runs); runs->started++)
		if (!run_heap_push(&runs->heap, runs->all.at[runs->started]))
			return;
}
