// Drawing a flame graph as SVG. The picture stands without its script, which adds zoom and search.
#pragma once

#include "base/text.h"
#include "base/vec.h"

struct flame_color {
	unsigned hue;			// in degrees
	unsigned saturation, lightness; // in percent
};

struct flame_box {
	const char *name; // untrusted
	uint32_t depth;
	double start, width; // as parts of the whole
	struct flame_color color;
	bool is_inlined;
	char note[120]; // its figures, shown after the name
};

struct flame_key {
	const char *label;
	struct flame_color color;
};

struct flame {
	const char *title, *subtitle;	// untrusted
	const struct flame_key *legend; // ends with a zeroed one
	VEC(struct flame_box) boxes;
	VEC(double) next_starts; // by depth
	bool is_pruned;
};

// Whether a box is wide enough to be worth its bytes. If not, leave out its children too.
bool flame_has_room(struct flame *flame, double width);
// Boxes come depth first, and get their `start` here. False if memory ran out.
bool flame_add(struct flame *flame, const struct flame_box *box) MUST_CHECK;
void flame_write(const struct flame *flame, struct text *out);
void flame_free(struct flame *flame);
