#include "binary/jit/perf_map.h"

#include "base/file.h"
#include "base/lines.h"

static bool add_line(struct perf_map *map, struct cursor line)
{
	uint64_t start = take_hex(&line), size = take_hex(&line);
	if (line.failed || !line.left)
		return false;
	size_t name = (const char *)line.at - map->text;
	map->text[name + line.left] = '\0';
	(void)ranges_add(&map->ranges, start, saturating_add(start, size), name);
	return true;
}

void perf_map_parse(struct perf_map *map, struct text *text)
{
	*map = (struct perf_map){ 0 };
	if (text->size >= NONE || !text_string(text)) {
		text_free(text);
		return;
	}
	struct lines lines = lines_over(text_bytes(text));
	map->text = text->at;
	*text = (struct text){ 0 };
	for (struct cursor line; lines_next(&lines, &line);)
		if (!add_line(map, line) && !map->bad_lines++)
			map->first_bad_line = lines.number;
	ranges_finish(&map->ranges);
}

void perf_map_free(struct perf_map *map)
{
	vec_free(&map->ranges);
	free(map->text);
}

bool perf_map_find(const struct perf_map *map, uint64_t address, struct symbol *symbol,
		   bool *is_contested)
{
	const struct range *last = ranges_find(&map->ranges, address), *other = last;
	if (!last)
		return false;
	while ((other = ranges_find_next(&map->ranges, other, address))) {
		*is_contested |= !same_string(map->text + last->value, map->text + other->value);
		last = other->value > last->value ? other : last;
	}
	*symbol = (struct symbol){ map->text + last->value, last->start, last->end };
	return true;
}
