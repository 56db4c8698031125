#include "runtime/runtime.h"

extern const struct runtime jvm_runtime;
extern const struct runtime python_runtime;
extern const struct runtime v8_runtime;

const struct runtime *const runtimes[] = {
	&jvm_runtime,
	&python_runtime,
	&v8_runtime,
	NULL,
};

const char *const *runtimes_launch_variables(struct input *input)
{
	const char **variables =
		arena_zeroed(&input->strings.arena, ARRAY_SIZE(runtimes), sizeof *variables);
	for (size_t i = 0, count = 0; variables && runtimes[i]; i++)
		if (runtimes[i]->launch_variable &&
		    (variables[count] = runtimes[i]->launch_variable(input)))
			count++;
	return variables;
}
