// Callgrind's format, for KCachegrind and callgrind_annotate. Each event is a column.
//
// Its readers take a function's total to be the sum of the calls to it. So that this comes out
// right, every stack starts with a call from its command name, and a call to a function that is
// running already, as in recursion, is left out.
#include <ctype.h>

#include "base/sorted.h"
#include "base/version.h"
#include "sink/code.h"
#include "sink/export/export.h"

// Each takes a pass over all stacks, and widens every line after it.
#define MAX_COLUMNS 12

struct sums {
	uint64_t samples, weight;
};

// A node of the profile's stacks, with the links that a walk from the root needs.
struct tree_node {
	struct sums total;
	uint32_t first_child, next_sibling;
};

// What was spent at one location: in its own instruction, or in calls to `callee`.
struct cost {
	uint64_t order;	   // the caller, which is a function or a command name after those
	uint32_t location; // NONE in a command name
	uint32_t callee;   // NONE for the location's own cost
	struct sums sums;
	uint64_t calls; // where a hardware trace counted them
};

struct callgrind {
	const struct profile *profile;
	struct text *out;
	size_t column_count;
	uint32_t *frame_of; // by location
	const char **home;  // the source file of each function
	uint32_t *running;  // how often each function is on the stack
	struct tree_node *tree;
	VEC(struct cost) costs;
	struct table cost_table;
	struct strings objects, files, functions; // spelled out so far, and from then on numbered
};

static void callgrind_free(struct callgrind *graph)
{
	free(graph->frame_of);
	free(graph->home);
	free(graph->running);
	free(graph->tree);
	vec_free(&graph->costs);
	table_free(&graph->cost_table);
	strings_free(&graph->objects);
	strings_free(&graph->files);
	strings_free(&graph->functions);
}

static uint32_t function_at(const struct callgrind *graph, uint32_t location)
{
	return graph->profile->names.locations.at[location].function;
}

static void add_sums(struct sums *to, struct sums more)
{
	to->samples += more.samples;
	to->weight += more.weight;
}

static uint64_t cost_hash(const struct cost *cost)
{
	return hash_mix(hash_pair(cost->location, cost->callee), cost->order);
}

static struct cost *find_cost(struct callgrind *graph, const struct cost *wanted)
{
	table_for_each_match(index, &graph->cost_table, cost_hash(wanted))
		if (memcmp(&graph->costs.at[index], wanted, offsetof(struct cost, sums)) == 0)
			return &graph->costs.at[index];
	return NULL;
}

static bool add_cost(struct callgrind *graph, struct cost cost)
{
	struct cost *known = find_cost(graph, &cost);
	if (known)
		add_sums(&known->sums, cost.sums);
	return known ||
	       table_push(&graph->cost_table, cost_hash(&cost), &graph->costs, cost) != NONE;
}

static bool add_cost_at(struct callgrind *graph, uint32_t location, uint32_t callee,
			struct sums sums)
{
	return add_cost(graph,
			(struct cost){ function_at(graph, location), location, callee, sums });
}

static bool add_aggregates(struct callgrind *graph, uint32_t event_type)
{
	const struct profile *profile = graph->profile;
	const struct stack_node *nodes = profile->stacks.nodes.at;
	AUTO_FREE uint32_t *outermost = NEW_ARRAY(uint32_t, profile->stacks.nodes.count);
	if (!outermost)
		return false;
	for (uint32_t i = 0; i < profile->stacks.nodes.count; i++) {
		struct frame_names names = profile_names_of(profile, i);
		outermost[i] = nodes[i].parent == NONE ? NONE : outermost[nodes[i].parent];
		if (outermost[i] == NONE && names.count)
			outermost[i] = function_at(graph, names.first + names.count - 1);
	}
	vec_for_each(aggregate, &profile->aggregates) {
		if (aggregate->key.event_type != event_type)
			continue;
		uint32_t stack = aggregate->key.stack;
		struct sums sums = { aggregate->samples, aggregate->weight };
		uint64_t comm = profile->names.functions.count +
				profile->tasks.at[aggregate->key.task].comm;
		add_sums(&graph->tree[stack].total, sums);
		if (!add_cost_at(graph, profile_names_of(profile, stack).first, NONE, sums) ||
		    !add_cost(graph, (struct cost){ comm, NONE, outermost[stack], sums }))
			return false;
	}
	return true;
}

static bool enter_node(struct callgrind *graph, uint32_t node)
{
	const struct profile *profile = graph->profile;
	uint32_t parent = profile->stacks.nodes.at[node].parent, caller = NONE;
	if (parent != NONE && profile_names_of(profile, parent).count)
		caller = profile_names_of(profile, parent).first;
	struct frame_names names = profile_names_of(profile, node);
	for (uint32_t location = names.first + names.count; location-- > names.first;) {
		uint32_t callee = function_at(graph, location);
		if (!graph->running[callee]++ && caller != NONE &&
		    !add_cost_at(graph, caller, callee, graph->tree[node].total))
			return false;
		caller = location;
	}
	return true;
}

static void leave_node(struct callgrind *graph, uint32_t node)
{
	struct frame_names names = profile_names_of(graph->profile, node);
	for (uint32_t i = names.first; i < names.first + names.count; i++)
		graph->running[function_at(graph, i)]--;
}

static bool add_calls(struct callgrind *graph)
{
	const struct stack_node *nodes = graph->profile->stacks.nodes.at;
	struct tree_node *tree = graph->tree;
	uint32_t node = NONE;
	for (uint32_t i = graph->profile->stacks.nodes.count; i--;) {
		if (!tree[i].total.samples)
			continue;
		uint32_t *first =
			nodes[i].parent == NONE ? &node : &tree[nodes[i].parent].first_child;
		tree[i].next_sibling = *first;
		*first = i;
		if (nodes[i].parent != NONE)
			add_sums(&tree[nodes[i].parent].total, tree[i].total);
	}
	while (node != NONE) {
		if (!enter_node(graph, node))
			return false;
		uint32_t next = tree[node].first_child;
		for (; next == NONE && node != NONE; node = nodes[node].parent) {
			leave_node(graph, node);
			next = tree[node].next_sibling;
		}
		node = next;
	}
	return true;
}

static void count_traced_calls(struct callgrind *graph, uint32_t event_type)
{
	const struct profile *profile = graph->profile;
	vec_for_each(calls, &profile->calls) {
		struct frame_names site = profile_names_of(
			profile, profile->stacks.nodes.at[calls->key.stack].parent);
		if (calls->key.event_type != event_type || !site.count)
			continue;
		uint32_t callee =
			function_at(graph, profile_names_of(profile, calls->key.stack).first);
		struct cost *cost = find_cost(graph, &(struct cost){ function_at(graph, site.first),
								     site.first, callee });
		if (cost)
			cost->calls += calls->samples;
	}
}

static void add_name(struct text *out, const char *key, struct strings *told, const char *name)
{
	size_t known = told->all.count;
	uint32_t number = strings_add(told, name);
	text_add_string(out, key);
	text_add_string(out, "=(");
	text_add_decimal(out, number + 1);
	text_add_char(out, ')');
	if (number == known) {
		text_add_char(out, ' ');
		text_add_printable(out, name[strspn(name, " ")] ? name : "[unnamed]");
	}
	text_add_char(out, '\n');
}

// `keys` are those for its object, its file and its name. Its file is left out if that is
// `current`.
static const char *add_function(struct callgrind *graph, const char *const keys[3], uint64_t caller,
				const char *current)
{
	const struct names *names = &graph->profile->names;
	bool is_comm = caller >= names->functions.count;
	const char *path = is_comm ? "" : function_path(names, caller);
	const char *file = is_comm		 ? "[command]"
			   : graph->home[caller] ? graph->home[caller]
						 : "???";
	add_name(graph->out, keys[0], &graph->objects, *path ? path : "???");
	if (!same_string(file, current))
		add_name(graph->out, keys[1], &graph->files, file);
	add_name(graph->out, keys[2], &graph->functions,
		 is_comm ? profile_string(graph->profile, caller - names->functions.count)
			 : function_name(names, caller));
	return file;
}

static void write_cost(struct callgrind *graph, const struct cost *cost, const char *file,
		       size_t column)
{
	const struct profile *profile = graph->profile;
	struct text *out = graph->out;
	if (cost->callee != NONE) {
		add_function(graph, (const char *[]){ "cob", "cfi", "cfn" }, cost->callee, file);
		text_add_string(out, "calls=");
		// Readers need a count above 0, which an inlined call has not got.
		text_add_decimal(out,
				 profile->calls.count ? MAX(cost->calls, 1) : cost->sums.samples);
		text_add_string(out, " 0 0\n");
	}
	uint32_t frame = cost->location == NONE ? NONE : graph->frame_of[cost->location];
	if (frame == NONE || !frame_has_address(profile, frame)) {
		text_add_string(out, "0 0");
	} else {
		text_add_string(out, "0x");
		text_add_hex(out, linked_address_of(module_of_frame(profile, frame),
						    frame_code_offset(profile, frame)));
		text_add_char(out, ' ');
		text_add_decimal(out, profile->names.locations.at[cost->location].line);
	}
	// The format lets a line end early, but callgrind_annotate then complains.
	for (size_t i = 0; i < graph->column_count; i++) {
		text_add_char(out, ' ');
		text_add_decimal(out, i == column ? cost->sums.weight : 0);
	}
	text_add_char(out, '\n');
}

static struct unspool_error *write_column(struct callgrind *graph, uint32_t event_type,
					  size_t column)
{
	const struct profile *profile = graph->profile;
	for (size_t i = 0; i < profile->stacks.nodes.count; i++)
		graph->tree[i] = (struct tree_node){ .first_child = NONE };
	graph->costs.count = 0;
	table_free(&graph->cost_table);
	TRY_ALLOC(add_aggregates(graph, event_type) && add_calls(graph));
	count_traced_calls(graph, event_type);
	TRY_ALLOC(vec_sort_by_key(&graph->costs));
	const char *file = NULL;
	vec_for_each(cost, &graph->costs) {
		if (cost == graph->costs.at || cost->order != cost[-1].order) {
			text_add_char(graph->out, '\n');
			file = add_function(graph, (const char *[]){ "ob", "fl", "fn" },
					    cost->order, NULL);
		}
		const char *own = cost->location == NONE
					  ? NULL
					  : profile->names.locations.at[cost->location].file;
		if (own && !same_string(own, file))
			add_name(graph->out, "fi", &graph->files, file = own);
		write_cost(graph, cost, file, column);
	}
	return NULL;
}

static void add_event_name(struct text *out, const char *name)
{
	if (!isascii(*name) || !isalpha(*name))
		text_add_string(out, "event_");
	for (; *name; name++)
		text_add_char(out, isascii(*name) && isalnum(*name) ? *name : '_');
}

// Events of one recording may share a name, and columns may not.
static void add_column_name(struct text *out, struct strings *taken, const char *event)
{
	CLEANUP(text_free) struct text name = { 0 };
	add_event_name(&name, event);
	while (text_string(&name) && strings_find(taken, name.at) != NONE)
		text_add_char(&name, '_');
	if (text_string(&name) && strings_add(taken, name.at) != NONE)
		text_format(out, " %s", name.at);
}

static void write_header(const struct profile *profile, const uint32_t *event_types, size_t count,
			 const char *title, struct text *out)
{
	CLEANUP(strings_free) struct strings taken = { 0 };
	text_add_string(out, "# callgrind format\nversion: 1\ncreator: unspool " UNSPOOL_VERSION
			     "\ncmd: ");
	text_add_printable(out, title ? title : profile->sources.at->name);
	if (count && profile->event_types.at[event_types[0]].exponent)
		text_format(out, "\ndesc: Unit: 1e%d",
			    profile->event_types.at[event_types[0]].exponent);
	text_add_string(out, "\npositions: instr line\nevents:");
	for (size_t i = 0; i < count; i++)
		add_column_name(out, &taken, profile->event_types.at[event_types[i]].name);
	text_add_string(out, count ? "\nsummary:" : " samples\nsummary: 0");
	for (size_t i = 0; i < count; i++) {
		text_add_char(out, ' ');
		text_add_decimal(out, profile->event_types.at[event_types[i]].weight);
	}
	text_add_char(out, '\n');
}

static size_t choose_event_types(const struct profile *profile, uint32_t event_types[MAX_COLUMNS],
				 const struct notifier *notifier)
{
	size_t count = 0;
	for (uint32_t i = 0; i < profile->event_types.count; i++)
		if (profile->event_types.at[i].samples && count++ < MAX_COLUMNS)
			event_types[count - 1] = i;
	if (count > MAX_COLUMNS)
		notify_warning(notifier,
			       "this output has room for %d of the %zu events; choose with --event",
			       MAX_COLUMNS, count);
	return MIN(count, MAX_COLUMNS);
}

static void index_locations(struct callgrind *graph)
{
	const struct names *names = &graph->profile->names;
	for (uint32_t frame = 0; frame < names->frames.count; frame++) {
		struct frame_names named = names->frames.at[frame];
		for (uint32_t i = named.first; i < named.first + named.count; i++) {
			graph->frame_of[i] = frame;
			if (!graph->home[function_at(graph, i)])
				graph->home[function_at(graph, i)] = names->locations.at[i].file;
		}
	}
}

static struct unspool_error *write_callgrind(const struct profile *profile,
					     const struct export *export)
{
	const struct names *names = &profile->names;
	CLEANUP(callgrind_free)
	struct callgrind graph = {
		.profile = profile,
		.out = export->out,
		.frame_of = NEW_ARRAY(uint32_t, names->locations.count),
		.home = NEW_ARRAY(const char *, names->functions.count),
		.running = NEW_ARRAY(uint32_t, names->functions.count),
		.tree = NEW_ARRAY(struct tree_node, profile->stacks.nodes.count),
	};
	TRY_ALLOC(graph.frame_of && graph.home && graph.running && graph.tree);
	index_locations(&graph);
	uint32_t event_types[MAX_COLUMNS];
	size_t count = choose_event_types(profile, event_types, export->notifier);
	graph.column_count = count;
	write_header(profile, event_types, count, export->options.title, export->out);
	for (size_t column = 0; column < count; column++)
		TRY(write_column(&graph, event_types[column], column));
	return NULL;
}

const struct export_format callgrind_export = {
	.name = "callgrind",
	.endings = { ".callgrind", "callgrind.out" },
	.needs = NEED_LINES,
	.write = write_callgrind,
};
