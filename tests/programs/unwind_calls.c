// Goes through the calls of <unspool/unwind.h> with a made-up x86-64 stack, and prints the results.
// usage: unwind_calls PROGRAM START SIZE OFFSET LEAF CALLER
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unspool/unwind.h>

enum {
	PERF_SP = 7,
	PERF_IP = 8
};

static int failed(const char *step, struct unspool_error *error)
{
	if (error)
		printf("%s: error %d\n", step, unspool_error_code(error));
	unspool_error_free(error);
	return error != NULL;
}

static void unwind(const char *step, struct unspool_maps *maps, struct unspool_snapshot snapshot)
{
	const struct unspool_stack *stack;
	if (failed(step, unspool_unwind(maps, &snapshot, &stack)))
		return;
	printf("%s:", step);
	for (size_t i = 0; i < stack->frame_count; i++)
		printf(" %" PRIx64 "/%" PRIu32, stack->frames[i]->module_address,
		       stack->frames[i]->flags);
	printf(" %s\n", stack->truncated ? stack->truncated : "whole");
}

int main(int argc, char **argv)
{
	uint64_t number[7] = { 0 };
	for (int i = 2; i < argc && i < 7; i++)
		number[i] = strtoull(argv[i], NULL, 0);
	uint64_t registers[] = { 0x7000, number[5] }, words[] = { number[6] };
	struct unspool_unwinder_opts options = { .size = sizeof options, .arch = "vax" };
	struct unspool_map map = { sizeof map, number[2], number[2] + number[3], number[4],
				   argv[1] };
	struct unspool_snapshot snapshot = { sizeof snapshot, 0,     1 << PERF_SP | 1 << PERF_IP,
					     registers,	      words, sizeof words };
	struct unspool_unwinder *unwinder;
	struct unspool_maps *parent, *child;
	failed("other CPU", unspool_unwinder_open(&options, &unwinder));
	options.arch = "x86_64";
	if (failed("open", unspool_unwinder_open(&options, &unwinder)) ||
	    failed("open maps", unspool_maps_open(unwinder, 0, &parent)) ||
	    failed("add", unspool_maps_add(parent, &map)) ||
	    failed("copy", unspool_maps_copy(parent, 0, &child)))
		return 1;
	unwind("mapped", parent, snapshot);
	failed("remove", unspool_maps_remove(parent, map.start, map.end));
	unwind("removed", parent, snapshot);
	unwind("copy", child, snapshot);
	map.build_id = (const uint8_t *)"not its build id";
	map.build_id_size = 16;
	failed("add", unspool_maps_add(parent, &map));
	unwind("other build", parent, snapshot);
	map.end = map.start;
	failed("empty map", unspool_maps_add(parent, &map));
	snapshot.register_mask = 1 << PERF_SP;
	unwind("no pc", child, snapshot);
	unspool_maps_close(child);
	unspool_maps_close(parent);
	unspool_unwinder_close(unwinder);
	return 0;
}
