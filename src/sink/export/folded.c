// Folded stacks: "comm;root;...;leaf WEIGHT", a line for each distinct stack, sorted by name.
#include "analysis/calltree.h"
#include "sink/export/export.h"

struct span {
	size_t start, size;
};

struct folder {
	const struct profile *profile;
	struct calltree tree;
	struct text names;     // as they are written, each made when first needed
	struct span *spans;    // of those, by string
	struct text line;      // the stack of the current node
	VEC(size_t) line_ends; // by depth
};

static void folder_free(struct folder *folder)
{
	calltree_free(&folder->tree);
	text_free(&folder->names);
	text_free(&folder->line);
	vec_free(&folder->line_ends);
	free(folder->spans);
}

// With a semicolon before it.
static struct span written_name(struct folder *folder, uint32_t string)
{
	struct span *span = &folder->spans[string];
	struct text *names = &folder->names;
	if (span->size)
		return *span;
	const char *name = profile_string(folder->profile, string);
	span->start = names->size;
	text_add_char(names, ';');
	text_add_printable(names, *name ? name : "[unnamed]");
	for (size_t i = span->start + 1; i < names->size; i++)
		if (names->at[i] == ';')
			names->at[i] = ':';
	span->size = names->size - span->start;
	return *span;
}

static struct unspool_error *
write_lines(struct folder *folder, const struct profile_event_type *event_type, struct text *out)
{
	const struct calltree *tree = &folder->tree;
	struct text *line = &folder->line;
	TRY_ALLOC(vec_push(&folder->line_ends, 0));
	for (uint32_t index = 0;
	     (index = calltree_next(tree, index, true)) != NONE && !out->failure;) {
		const struct call_node *node = &tree->at[index];
		struct span name = written_name(folder, node->label);
		TRY_ALLOC(!folder->names.failure);
		line->size = folder->line_ends.at[node->depth - 1];
		text_add(line, folder->names.at + name.start, name.size);
		folder->line_ends.count = node->depth;
		TRY_ALLOC(!line->failure && vec_push(&folder->line_ends, line->size));
		if (!node->self_samples)
			continue;
		text_add(out, line->at + 1, line->size - 1);
		text_add_char(out, ' ');
		text_add_exact(out, event_type_amount(event_type, node->self));
		text_add_char(out, '\n');
	}
	return NULL;
}

static struct unspool_error *write_folded(const struct profile *profile,
					  const struct export *export)
{
	CLEANUP(folder_free)
	struct folder folder = {
		.profile = profile,
		.spans = NEW_ARRAY(struct span, profile->names.strings.all.count),
	};
	struct calltree_shape shape = { .event_type =
						profile_only_event_type(profile, export->notifier),
					.is_by_name = true };
	TRY_ALLOC(folder.spans && calltree_build(&folder.tree, profile, &shape, ORDER_BY_NAME));
	return shape.event_type == NONE
		       ? NULL
		       : write_lines(&folder, &profile->event_types.at[shape.event_type],
				     export->out);
}

const struct export_format folded_export = {
	.name = "folded",
	.endings = { ".folded", ".collapsed", ".stacks", ".txt" },
	.write = write_folded,
};
