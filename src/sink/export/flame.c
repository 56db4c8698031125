#include "sink/export/flame.h"

#include <math.h>

#include "encode/json.h"
#include "encode/short_names.h"
#include "sink/export/assets.h"

// In pixels. Across, all is in percent, so that the script can fit the picture to its window.
#define WIDTH 1200
#define ROW_HEIGHT 17
#define TOP 64
#define BOTTOM 36
#define MARGIN 12
#define COLUMN_WIDTH 7.3
#define LABEL_PADDING 4
#define MIN_EDGED_WIDTH 3

#define MIN_COLUMNS 3
#define MAX_TITLE_COLUMNS 80
// A twentieth of a pixel, so there is more to see after zooming in.
#define MIN_WIDTH (1.0 / 24000)

bool flame_has_room(struct flame *flame, double width)
{
	flame->is_pruned |= width > 0 && width < MIN_WIDTH;
	return width >= MIN_WIDTH;
}

bool flame_add(struct flame *flame, const struct flame_box *box)
{
	if (!vec_push(&flame->boxes, *box) || !vec_reserve(&flame->next_starts, 2))
		return false;
	double *next = flame->next_starts.at + box->depth, start = box->depth ? *next : 0;
	vec_last(&flame->boxes)->start = start;
	next[0] = start + box->width;
	next[1] = start;
	flame->next_starts.count = MAX(flame->next_starts.count, box->depth + 1);
	return true;
}

// In at most `columns`, or whole if that is 0.
static void add_xml_text(struct text *out, const char *string, size_t columns)
{
	CLEANUP(text_free) struct text printable = { 0 };
	terminal_add_fitted(&(struct terminal){ &printable }, string, columns);
	for (const char *at = text_string(&printable); at && *at; at++) {
		size_t plain = strcspn(at, "&<>");
		text_add(out, at, plain);
		if (!*(at += plain))
			break;
		text_add_string(out, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
	}
}

static void add_percent(struct text *out, const char *attribute, double part)
{
	text_format(out, " %s=\"", attribute);
	json_real(&(struct json){ out }, NULL, 100 * part, 6); // which ignores the locale
	text_add_string(out, "%\"");
}

// As RGB, since not all that shows SVG knows hsl().
static void add_fill(struct text *out, struct flame_color color)
{
	static const unsigned phases[] = { 0, 8, 4 };
	double lightness = color.lightness / 100.0;
	double swing = color.saturation / 100.0 * fmin(lightness, 1 - lightness);
	text_add_string(out, " fill=\"#");
	for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
		double k = fmod(phases[i] + color.hue / 30.0, 12);
		double level = lightness - swing * fmax(-1, fmin(1, fmin(k - 3, 9 - k)));
		text_format(out, "%02x", (unsigned)lround(255 * level));
	}
	text_add_char(out, '"');
}

static void write_box(const struct flame_box *box, size_t y, struct text *out)
{
	text_add_string(out, box->is_inlined ? "<g class=\"inlined\"><title>" : "<g><title>");
	add_xml_text(out, box->name, 0);
	text_add_char(out, '\n');
	add_xml_text(out, box->note, 0);
	text_add_string(out, "</title><rect");
	add_percent(out, "x", box->start);
	add_percent(out, "width", box->width);
	text_format(out, " y=\"%zu\" height=\"%d\"", y, ROW_HEIGHT - 1);
	add_fill(out, box->color);
	double pixels = box->width * (WIDTH - 2 * MARGIN);
	text_add_string(out, pixels >= MIN_EDGED_WIDTH ? " stroke=\"#fff\"/>" : "/>");
	double columns = (pixels - 2 * LABEL_PADDING) / COLUMN_WIDTH;
	if (columns >= MIN_COLUMNS) {
		text_add_string(out, "<text");
		add_percent(out, "x", box->start);
		text_format(out, " dx=\"%d\" y=\"%zu\">", LABEL_PADDING, y + ROW_HEIGHT - 5);
		CLEANUP(text_free) struct text label = { 0 };
		add_short_name(&label, box->name, (size_t)columns);
		add_xml_text(out, text_string(&label) ? label.at : "", 0);
		text_add_string(out, "</text>");
	}
	text_add_string(out, "</g>\n");
}

static void write_heading(const struct flame *flame, struct text *out)
{
	text_format(out, "<text id=\"title\" x=\"%d\" y=\"26\">", MARGIN);
	add_xml_text(out, flame->title, MAX_TITLE_COLUMNS);
	text_format(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"46\">", MARGIN);
	add_xml_text(out, flame->subtitle, 0);
	text_add_string(out, "</text>\n");
}

static void write_legend(const struct flame *flame, size_t y, struct text *out)
{
	size_t x = MARGIN;
	for (const struct flame_key *key = flame->legend; key->label; key++) {
		text_format(out, "<rect x=\"%zu\" y=\"%zu\" width=\"12\" height=\"12\"", x, y);
		add_fill(out, key->color);
		text_format(out, "/><text class=\"key\" x=\"%zu\" y=\"%zu\">%s</text>\n", x + 17,
			    y + 10, key->label);
		x += 36 + (size_t)((double)strlen(key->label) * COLUMN_WIDTH);
	}
}

void flame_write(const struct flame *flame, struct text *out)
{
	size_t rows = flame->next_starts.count, height = TOP + rows * ROW_HEIGHT + BOTTOM;
	text_format(out,
		    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\""
		    " viewBox=\"0 0 %d %zu\">\n<title>",
		    WIDTH, height, WIDTH, height);
	add_xml_text(out, flame->title, 0);
	text_format(out,
		    "</title>\n<style><![CDATA[\n%s]]></style>\n"
		    "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		    svg_style);
	write_heading(flame, out);
	text_format(out, "<svg id=\"boxes\" x=\"%d\" width=\"%d\"%s>\n", MARGIN, WIDTH - 2 * MARGIN,
		    flame->is_pruned ? " class=\"pruned\"" : "");
	vec_for_each(box, &flame->boxes)
		write_box(box, TOP + (rows - 1 - box->depth) * ROW_HEIGHT, out);
	text_add_string(out, "</svg>\n");
	write_legend(flame, height - BOTTOM + 12, out);
	text_format(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}

void flame_free(struct flame *flame)
{
	vec_free(&flame->boxes);
	vec_free(&flame->next_starts);
}
