#include "input/private.h"

const char *public_part_of_fact(struct input *input, const char *key, const char *value)
{
	if (!same_string(key, "command"))
		return value;
	return input_keep_string(input,
				 (struct bytes){ (const uint8_t *)value, strcspn(value, " ") });
}
