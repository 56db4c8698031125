#include "record/labels.h"

#include "base/limits.h"

#define MAX_GIVEN_LABELS (LIMIT_LABELS / 2) // The rest are left to samplers.
#define MAX_LABEL_LENGTH (4 * KIB)

static struct unspool_error *add_pair(struct input *input, const char *pair)
{
	size_t length = strcspn(pair, "=");
	if (!length || !pair[length] || !pair[length + 1])
		return error_new(UNSPOOL_ERROR_USAGE,
				 "'%s' is not a label: give KEY=VALUE, as in region=eu", pair);
	if (MAX(length, strlen(pair + length + 1)) > MAX_LABEL_LENGTH)
		return error_new(UNSPOOL_ERROR_USAGE, "a label's key or value is over 4 KiB");
	if (input->labels.count == MAX_GIVEN_LABELS)
		return error_new(UNSPOOL_ERROR_USAGE, "give at most %d labels", MAX_GIVEN_LABELS);
	char *key = arena_copy_string(&input->strings.arena, pair);
	TRY_ALLOC(key);
	key[length] = '\0';
	vec_for_each(known, &input->labels)
		if (same_string(known->key, key))
			return error_new(UNSPOOL_ERROR_USAGE, "the label '%s' is given twice", key);
	TRY_ALLOC(vec_push(&input->labels, (struct label){ key, key + length + 1 }));
	return NULL;
}

struct unspool_error *labels_add(struct input *input, const char *const *pairs)
{
	for (; *pairs; pairs++)
		TRY(add_pair(input, *pairs));
	TRY_ALLOC(vec_push(&input->labels, (struct label){ "host", input->origin.hostname }));
	return NULL;
}
