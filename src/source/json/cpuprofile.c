// V8's .cpuprofile, as Node and Chrome write it: a call tree, and the node and time of each sample.
#include <inttypes.h>

#include "base/lines.h"
#include "base/text.h"
#include "source/json/import.h"

struct node {
	int64_t id;
	uint32_t parent;
	bool is_visited;
	const struct resolved_frame *stack;
};

struct function {
	struct source_frame source; // This is as the file has it.
	struct resolved_frame frame;
};

struct cpuprofile {
	struct import *import;
	struct dom_node list; // It has an item for each of `nodes`.
	VEC(struct node) nodes;
	VEC(struct function) functions;
	struct table node_index, function_index;
};

static const struct import_thread only_thread = { -1, -1, { "[unknown]" } };

static bool claims(struct dom_node root)
{
	return dom_has(dom_get(dom_at(dom_get(root, "nodes"), 0), "callFrame"));
}

static uint32_t find_node(const struct cpuprofile *file, int64_t id)
{
	table_for_each_match(index, &file->node_index, hash_u64(id))
		if (file->nodes.at[index].id == id)
			return index;
	return NONE;
}

static uint32_t node_named(struct cpuprofile *file, struct dom_node name)
{
	struct dom *dom = &file->import->dom;
	int64_t id = dom_integer(dom, name);
	uint32_t index = find_node(file, id);
	if (index == NONE)
		dom_fail(dom, name, "has the id %" PRId64 ", which no node has", id);
	return index;
}

static void add_node(struct cpuprofile *file, struct dom_node id)
{
	struct dom *dom = &file->import->dom;
	struct node node = { dom_integer(dom, id), NONE };
	if (find_node(file, node.id) != NONE)
		dom_fail(dom, id, "is %" PRId64 " for two nodes", node.id);
	dom_allocated(dom,
		      table_push(&file->node_index, hash_u64(node.id), &file->nodes, node) != NONE);
}

static void link_nodes(struct cpuprofile *file, struct dom_node place, uint32_t parent,
		       uint32_t child)
{
	if (parent == NONE || child == NONE)
		return;
	struct node *node = &file->nodes.at[child];
	if (node->parent != NONE && node->parent != parent)
		dom_fail(&file->import->dom, place, "gives node %" PRId64 " a second parent",
			 node->id);
	node->parent = parent;
}

static void read_links(struct cpuprofile *file, uint32_t index)
{
	struct dom_node node = dom_at(file->list, index);
	struct dom_node parent = dom_get(node, "parent"), children = dom_get(node, "children");
	if (dom_has(parent))
		link_nodes(file, parent, node_named(file, parent), index);
	if (!dom_has(children))
		return;
	dom_for_each(&file->import->dom, i, children)
		link_nodes(file, dom_at(children, i), index, node_named(file, dom_at(children, i)));
}

static const char *keep_text(struct dom *dom, struct text *text)
{
	const char *kept =
		text_string(text) ? strings_intern(&dom->input->strings, text->at) : NULL;
	dom_allocated(dom, kept);
	return kept;
}

// A local file's URL becomes its path, and any other stays as it is.
static const char *path_of(struct dom *dom, const char *url)
{
	if (!url || !starts_with(url, "file:///"))
		return url;
	CLEANUP(text_free) struct text path = { 0 };
	for (const char *at = url + strlen("file://"); *at; at++) {
		bool is_escape = *at == '%' && hex_digit(at[1]) > 0 && hex_digit(at[2]) >= 0;
		text_add_char(&path,
			      is_escape ? (char)(16 * hex_digit(at[1]) + hex_digit(at[2])) : *at);
		at += is_escape ? 2 : 0;
	}
	return keep_text(dom, &path);
}

// Only their places tell anonymous functions apart, and a minified script has all on one line.
static const char *anonymous_name(struct dom *dom, struct source_frame source)
{
	if (!source.file || !source.line)
		return "(anonymous)";
	CLEANUP(text_free) struct text name = { 0 };
	text_format(&name, "(anonymous %.255s:%" PRIu32 ":%" PRIu32 ")", base_name(source.file),
		    source.line, source.column);
	return keep_text(dom, &name);
}

static struct resolved_frame frame_of(struct cpuprofile *file, struct dom_node call_frame)
{
	struct dom *dom = &file->import->dom;
	struct source_frame source = {
		.name = dom_string(dom, dom_get(call_frame, "functionName")),
		.file = dom_optional_string(dom_get(call_frame, "url")),
		.line = dom_position(dom, dom_get(call_frame, "lineNumber"), 0),
		.column = dom_position(dom, dom_get(call_frame, "columnNumber"), 0),
	};
	uint64_t hash =
		hash_mix(hash_mix(hash_pair(source.line, source.column), (uintptr_t)source.name),
			 (uintptr_t)source.file);
	table_for_each_match(index, &file->function_index, hash) {
		struct source_frame known = file->functions.at[index].source;
		if (known.name == source.name && known.file == source.file &&
		    known.line == source.line && known.column == source.column)
			return file->functions.at[index].frame;
	}
	struct function function = { source };
	source.file = path_of(dom, source.file);
	source.name = *source.name ? source.name : anonymous_name(dom, source);
	import_define(&source, source.line, source.column);
	function.frame = import_function(file->import, source);
	dom_allocated(dom,
		      table_push(&file->function_index, hash, &file->functions, function) != NONE);
	return function.frame;
}

// The tree's own root is no function, so its stack is empty.
static void make_stack(struct cpuprofile *file, uint32_t index)
{
	struct node *node = &file->nodes.at[index];
	struct dom_node call_frame = dom_get(dom_at(file->list, index), "callFrame");
	const char *name = dom_string(&file->import->dom, dom_get(call_frame, "functionName"));
	if (node->parent != NONE || !same_string(name, "(root)"))
		node->stack = import_call(file->import, call_frame,
					  node->parent == NONE ? NULL
							       : file->nodes.at[node->parent].stack,
					  frame_of(file, call_frame));
}

// Nodes come in any order, so each waits for those of its ancestors that have no stack yet.
static void make_stacks(struct cpuprofile *file)
{
	struct dom *dom = &file->import->dom;
	struct node *nodes = file->nodes.at;
	AUTO_VEC VEC(uint32_t) path = { 0 };
	dom_for_each(dom, first, file->list) {
		uint32_t at = first;
		for (; at != NONE && !nodes[at].is_visited; at = nodes[at].parent) {
			nodes[at].is_visited = true;
			dom_allocated(dom, vec_push(&path, at));
		}
		while (path.count) {
			uint32_t index = path.at[--path.count];
			if (index == at)
				dom_fail(dom, dom_at(file->list, at),
					 "has a cycle through node %" PRId64, nodes[at].id);
			make_stack(file, index);
		}
	}
}

// A sample lasts until the next one, and the last until the profile ends. V8 writes some of them
// out of order, with a negative delta.
static void weigh_samples(struct import *import, struct dom_node end_time)
{
	import_sort(import);
	int64_t end =
		dom_has(end_time) ? dom_scaled(&import->dom, end_time, FROM_MICROSECONDS) : NO_TIME;
	vec_for_each(record, &import->records) {
		int64_t next = record == vec_last(&import->records) ? end : record[1].time;
		record->weight.digits = MAX(next, record->time) - record->time;
	}
}

static void read_samples(struct cpuprofile *file, struct dom_node samples)
{
	struct import *import = file->import;
	struct dom *dom = &import->dom;
	struct dom_node deltas = dom_get(dom->root, "timeDeltas");
	if (dom_length(dom, samples) != dom_length(dom, deltas))
		dom_fail(dom, deltas, "is not as long as \"samples\"");
	struct import_record record = {
		dom_scaled(dom, dom_get(dom->root, "startTime"), FROM_MICROSECONDS), &only_thread,
		EVENT_SAMPLE,
		.index = import_event_type(import, (struct event_type){ "time", UNIT_NANOSECONDS })
	};
	dom_for_each(dom, i, samples) {
		uint32_t node = node_named(file, dom_at(samples, i));
		record.time =
			import_later(import, dom_at(deltas, i), record.time, FROM_MICROSECONDS);
		record.stack = node == NONE ? NULL : file->nodes.at[node].stack;
		import_add(import, dom_at(samples, i), record);
	}
	weigh_samples(import, dom_get(dom->root, "endTime"));
}

// Without a list of samples, the nodes still say how many each had.
static void read_hit_counts(struct cpuprofile *file)
{
	struct import *import = file->import;
	struct import_record record = { NO_TIME, &only_thread, EVENT_SAMPLE,
					.index = import_event_type(
						import, (struct event_type){ "samples" }) };
	dom_for_each(&import->dom, i, file->list) {
		struct dom_node hits = dom_get(dom_at(file->list, i), "hitCount");
		if (!dom_has(hits))
			continue;
		record.weight = dom_amount(&import->dom, hits);
		record.count = dom_integer(&import->dom, hits);
		record.stack = file->nodes.at[i].stack;
		if (record.count)
			import_add(import, hits, record);
	}
}

static void read_file(struct import *import)
{
	struct dom *dom = &import->dom;
	struct cpuprofile file = { import, dom_get(dom->root, "nodes") };
	struct dom_node samples = dom_get(dom->root, "samples");
	dom->input->origin.has_no_commands = true;
	dom_for_each(dom, i, file.list)
		add_node(&file, dom_get(dom_at(file.list, i), "id"));
	dom_for_each(dom, i, file.list)
		read_links(&file, i);
	make_stacks(&file);
	if (dom_has(samples))
		read_samples(&file, samples);
	else
		read_hit_counts(&file);
	vec_free(&file.nodes);
	vec_free(&file.functions);
	table_free(&file.node_index);
	table_free(&file.function_index);
}

const struct json_dialect cpuprofile_dialect = { JSON_INPUT_FORMAT("cpuprofile"), claims,
						 read_file };
