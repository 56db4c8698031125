#include "base/vec.h"

bool vec_enlarge(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
	size_t wanted = MAX(saturating_add(count, extra), MAX(*capacity * 2, 8));
	void *block;
	memcpy(&block, items, sizeof block);
	block = memory_resize(block, wanted, item_size);
	if (!block)
		return false;
	memcpy(items, &block, sizeof block);
	*capacity = wanted;
	return true;
}
