#include "source/sysprof/mount_table.h"

#include "base/lines.h"

// A host that runs many containers has some thousands.
#define MAX_MOUNTS 16384

// The kernel writes blanks and backslashes as three octal digits.
static const char *take_escaped_word(struct cursor *line, struct arena *arena)
{
	struct bytes word = take_word(line);
	char *copy = arena_copy(arena, word.at, word.size), *to = copy;
	if (!copy)
		return "";
	for (const char *from = copy; *from; to++) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
		*to = is_escape ? (char)((from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7))
				: *from;
		from += is_escape ? 4 : 1;
	}
	*to = '\0';
	return copy;
}

// The value of one of "a=1,b=2"; `key` includes the equals sign.
static struct bytes option_of(const char *options, const char *key)
{
	for (const char *at = options; *at; at += strcspn(at, ","), at += *at == ',')
		if (starts_with(at, key))
			return (struct bytes){ (const uint8_t *)at + strlen(key),
					       strcspn(at + strlen(key), ",") };
	return (struct bytes){ (const uint8_t *)"", 0 };
}

static void take_options(struct cursor *line, struct arena *arena, struct mount *mount)
{
	const char *options = line->left ? take_escaped_word(line, arena) : "";
	mount->subvolume = option_of(options, "subvol=");
	mount->upper_layer = option_of(options, "upperdir=");
	mount->lower_layers = option_of(options, "lowerdir=");
}

static struct mount take_mountinfo_line(struct cursor *line, struct arena *arena)
{
	struct mount mount;
	for (int i = 0; i < 3; i++) // its id, its parent's, and the device
		take_word(line);
	mount.root = take_escaped_word(line, arena);
	mount.point = take_escaped_word(line, arena);
	for (struct bytes word = { 0 }; !line->failed && !(word.size == 1 && *word.at == '-');)
		word = take_word(line);
	mount.type = take_escaped_word(line, arena);
	mount.source = take_escaped_word(line, arena);
	take_options(line, arena, &mount);
	return mount;
}

static struct mount take_mounts_line(struct cursor *line, struct arena *arena)
{
	struct mount mount = { .root = "/", .source = take_escaped_word(line, arena) };
	mount.point = take_escaped_word(line, arena);
	mount.type = take_escaped_word(line, arena);
	take_options(line, arena, &mount);
	return mount;
}

bool mounts_parse(struct mounts *mounts, enum mount_list list, struct bytes text,
		  struct arena *arena)
{
	struct lines lines = lines_over(text);
	mounts->count = 0;
	mounts->text_size = text.size;
	mounts->is_cut = false;
	for (struct cursor line; lines_next(&lines, &line);) {
		if ((mounts->is_cut = mounts->count == MAX_MOUNTS))
			break;
		struct mount mount = list == LIST_MOUNTS ? take_mounts_line(&line, arena)
							 : take_mountinfo_line(&line, arena);
		if (!line.failed && !vec_push(mounts, mount))
			return false;
	}
	return true;
}
