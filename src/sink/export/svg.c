// The flame graph of one event.
#include "analysis/calltree.h"
#include "encode/terminal.h"
#include "sink/export/export.h"
#include "sink/export/flame.h"
#include "sink/export/frame_kind.h"
#include "sink/export/title.h"
#include "sink/totals.h"
#include "sink/trust.h"

#define INLINED_LIGHTNESS 90

// A paint is a kind of frame or, for the functions that a runtime has named, their language.
#define PAINT_OF(language) (KIND_HEADING + (language))
#define PAINT_COUNT (PAINT_OF(LANGUAGE_JAVASCRIPT) + 1)

static const struct flame_key paints[PAINT_COUNT] = {
	[KIND_USER] = { "user", { 214, 80, 77 } },
	[KIND_KERNEL] = { "kernel", { 32, 92, 70 } },
	[KIND_JIT] = { "JIT", { 130, 48, 70 } },
	[KIND_UNNAMED] = { "no name", { 220, 5, 79 } },
	[KIND_MARKER] = { "truncated", { 0, 85, 72 } },
	[KIND_HEADING] = { NULL, { 220, 14, 88 } },
	[PAINT_OF(LANGUAGE_PYTHON)] = { "Python", { 50, 80, 68 } },
	[PAINT_OF(LANGUAGE_JAVA)] = { "Java", { 152, 52, 64 } },
	[PAINT_OF(LANGUAGE_JAVASCRIPT)] = { "JavaScript", { 300, 52, 78 } },
};

struct painter {
	const struct profile *profile;
	const struct profile_event_type *event_type;
	struct calltree tree;
	uint16_t *name_paints; // By string, this has a bit for the paint of each function so named.
	uint8_t *node_paints;
	unsigned used_paints;
	struct flame_key legend[PAINT_COUNT + 1];
	struct flame flame;
	struct text title, subtitle;
};

static void painter_free(struct painter *painter)
{
	calltree_free(&painter->tree);
	free(painter->name_paints);
	free(painter->node_paints);
	flame_free(&painter->flame);
	text_free(&painter->title);
	text_free(&painter->subtitle);
}

static unsigned paint_of_function(const struct profile *profile, const struct function *function)
{
	enum frame_kind kind = frame_kind_of(function);
	if (kind != KIND_JIT)
		return kind;
	enum language language = module_language(profile_module(profile, function->module));
	return language ? PAINT_OF(language) : kind;
}

// A name such as "memcpy" is both the kernel's and the program's. Its caller tells which.
static unsigned paint_of(const struct painter *painter, const struct call_node *node)
{
	if (node->depth <= painter->tree.has_command_level)
		return KIND_HEADING;
	unsigned choices = painter->name_paints[node->label];
	unsigned caller = painter->node_paints[node->parent];
	return choices & 1u << caller ? caller : (unsigned)__builtin_ctz(choices);
}

// Shades vary with the name, so that neighbours stand apart.
static struct flame_color color_of(unsigned paint, const char *name, bool is_inlined)
{
	struct flame_color color = paints[paint].color;
	if (paint == KIND_HEADING)
		return color;
	uint64_t hash = paint == KIND_MARKER ? 0 : stable_hash_string(name);
	color.hue += hash % 17;
	color.lightness = is_inlined ? INLINED_LIGHTNESS : color.lightness + (hash >> 8) % 7;
	return color;
}

static bool add_box(struct painter *painter, uint32_t index, double width)
{
	const struct call_node *node = &painter->tree.at[index];
	const struct profile_event_type *event_type = painter->event_type;
	const char *name = index ? calltree_name(&painter->tree, painter->profile, index) : "all";
	painter->node_paints[index] = paint_of(painter, node);
	painter->used_paints |= 1u << painter->node_paints[index];
	struct flame_box box = {
		.name = *name ? name : "[unnamed]",
		.depth = node->depth,
		.width = width,
		.color = color_of(painter->node_paints[index], name, node->is_inlined),
		.is_inlined = node->is_inlined,
	};
	bool is_weighted = event_type->weight != event_type->samples;
	snprintf(box.note, sizeof box.note, "%.2f%%, %s%s%s%s", 100 * width,
		 is_weighted ? weight_text(node->total, event_type->unit).text : "",
		 is_weighted ? ", " : "", samples_text(event_type, node->total_samples).text,
		 node->is_inlined ? ", inlined" : "");
	return flame_add(&painter->flame, &box);
}

static struct unspool_error *add_boxes(struct painter *painter, uint32_t event_type)
{
	const struct profile *profile = painter->profile;
	struct calltree *tree = &painter->tree;
	struct calltree_shape shape = { .event_type = event_type, .is_by_name = true };
	TRY_ALLOC(calltree_build(tree, profile, &shape, ORDER_BY_NAME));
	TRY_ALLOC(painter->node_paints = NEW_ARRAY(uint8_t, tree->count));
	TRY_ALLOC(painter->name_paints = NEW_ARRAY(uint16_t, profile->names.strings.all.count));
	vec_for_each(function, &profile->names.functions)
		painter->name_paints[function->graph_name] |=
			1u << paint_of_function(profile, function);
	for (uint32_t index = 0; index != NONE;) {
		double width = percent_of(tree->at[index].total, tree->at[0].total) / 100;
		bool has_room = flame_has_room(&painter->flame, width);
		TRY_ALLOC(!has_room || add_box(painter, index, width));
		index = calltree_next(tree, index, has_room);
	}
	return NULL;
}

// A language is listed only if the graph has it.
static const struct flame_key *make_legend(struct painter *painter)
{
	struct flame_key *key = painter->legend;
	for (unsigned paint = 0; paint < PAINT_COUNT; paint++)
		if (paints[paint].label &&
		    (paint < KIND_HEADING || painter->used_paints & 1u << paint))
			*key++ = paints[paint];
	*key = (struct flame_key){ "inlined", paints[KIND_USER].color };
	key->color.lightness = INLINED_LIGHTNESS;
	return painter->legend;
}

static struct unspool_error *write_svg(const struct profile *profile, const struct export *export)
{
	CLEANUP(painter_free) struct painter painter = { profile };
	uint32_t event_type = profile_only_event_type(profile, export->notifier);
	if (event_type == NONE) {
		text_add_string(&painter.subtitle, "There are no samples.");
	} else {
		painter.event_type = &profile->event_types.at[event_type];
		text_format(&painter.subtitle, "%s: %s", painter.event_type->name,
			    samples_text(painter.event_type, painter.event_type->samples).text);
		add_trust_summary(&painter.subtitle, profile, painter.event_type);
		TRY(add_boxes(&painter, event_type));
	}
	painter.flame.title = title_of_export(profile, &export->options, &painter.title);
	painter.flame.legend = make_legend(&painter);
	TRY_ALLOC(painter.flame.subtitle = text_string(&painter.subtitle));
	flame_write(&painter.flame, export->out);
	return NULL;
}

const struct export_format svg_export = {
	.name = "svg",
	.endings = { ".svg" },
	.write = write_svg,
};
