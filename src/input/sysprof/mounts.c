// Where the host had the files that a container's process mapped.
//
// A path is followed through the mount that covers it: to an overlay's layers, or to where the host
// has the same device. That is all that Flatpak takes. For podman, the recorder adds the layers.
#include <inttypes.h>

#include "base/lines.h"
#include "base/sorted.h"
#include "input/sysprof/reader.h"

// The files that one path may be, at most. Images have up to 128 layers.
#define MOST_CANDIDATES 256
// Mounts of one table. A host that runs many containers has some thousands.
#define MOST_MOUNTS 16384

struct mount {
	const char *point, *root, *type, *source, *options;
};

struct mounts {
	VEC(struct mount);
};

struct translation {
	struct bytes key;
	const struct host_paths *paths;
};

struct translator {
	struct sysprof_reader *reader;
	struct mounts host;
	struct arena arena;
	VEC(struct translation) known;
	struct table known_table;

	// Of the process at hand.
	const struct sysprof_task *process;
	struct mounts mounts;
	struct text found; // paths, each with a NUL after it
	size_t found_count;
};

static void translator_free(struct translator *translator)
{
	vec_free(&translator->host);
	vec_free(&translator->mounts);
	vec_free(&translator->known);
	table_free(&translator->known_table);
	text_free(&translator->found);
	arena_free(&translator->arena);
}

void sysprof_note_overlay(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	struct cursor *c = &frame->body;
	struct sysprof_overlay overlay = { .layer = take_u8(c) };
	cursor_skip(c, 7); // with the lengths of the strings
	overlay.folder = take_string(c);
	overlay.point = take_string(c);
	struct sysprof_task *process = c->failed ? NULL : sysprof_add_task(reader, frame->pid);
	if (process && process->overlays.count < MOST_CANDIDATES)
		(void)vec_push(&process->overlays, overlay);
}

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
	mount.options = line->left ? take_escaped_word(line, arena) : "";
	return mount;
}

static struct mount take_mounts_line(struct cursor *line, struct arena *arena)
{
	struct mount mount = { .root = "/", .source = take_escaped_word(line, arena) };
	mount.point = take_escaped_word(line, arena);
	mount.type = take_escaped_word(line, arena);
	mount.options = line->left ? take_escaped_word(line, arena) : "";
	return mount;
}

static bool read_mounts(struct translator *translator, const char *path, struct mounts *mounts,
			struct mount (*take_line)(struct cursor *line, struct arena *arena))
{
	struct sysprof_reader *reader = translator->reader;
	struct lines lines = lines_over(sysprof_contents(reader, sysprof_find_file(reader, path)));
	mounts->count = 0;
	for (struct cursor line; mounts->count < MOST_MOUNTS && lines_next(&lines, &line);) {
		struct mount mount = take_line(&line, &translator->arena);
		if (!line.failed && !vec_push(mounts, mount))
			return false;
	}
	return true;
}

static struct bytes bytes_of(const char *string)
{
	return (struct bytes){ (const uint8_t *)string, strlen(string) };
}

static struct bytes without_last_slash(struct bytes folder)
{
	folder.size -= folder.size && folder.at[folder.size - 1] == '/';
	return folder;
}

// What `path` has below `folder`: nothing, or a slash and more. NULL if it is not in there.
static const char *below(const char *path, struct bytes folder)
{
	folder = without_last_slash(folder);
	if (folder.size && !bytes_start_with(bytes_of(path), folder.at, folder.size))
		return NULL;
	return !path[folder.size] || path[folder.size] == '/' ? path + folder.size : NULL;
}

// The value of one of "a=1,b=2"; `key` includes the equals sign.
static struct bytes option_of(const struct mount *mount, const char *key)
{
	for (const char *at = mount->options; *at; at += strcspn(at, ","), at += *at == ',')
		if (starts_with(at, key))
			return (struct bytes){ (const uint8_t *)at + strlen(key),
					       strcspn(at + strlen(key), ",") };
	return bytes_of("");
}

static void add_candidate(struct translator *translator, struct bytes folder, const char *middle,
			  const char *rest)
{
	if (!bytes_start_with(folder, "/", 1) || translator->found_count == MOST_CANDIDATES)
		return;
	translator->found_count++;
	text_add(&translator->found, folder.at, without_last_slash(folder).size);
	text_add(&translator->found, middle, without_last_slash(bytes_of(middle)).size);
	text_add(&translator->found, rest, strlen(rest) + 1);
}

static void add_layers(struct translator *translator, const struct mount *mount, const char *rest)
{
	add_candidate(translator, option_of(mount, "upperdir="), mount->root, rest);
	for (struct bytes layers = option_of(mount, "lowerdir="); layers.size;) {
		const uint8_t *colon = memchr(layers.at, ':', layers.size);
		struct bytes layer = { layers.at,
				       colon ? (size_t)(colon - layers.at) : layers.size };
		add_candidate(translator, layer, mount->root, rest);
		layers = bytes_from(layers, layer.size + 1);
	}
}

// The host's list does not say which part of a device each mount shows, so all are candidates.
static void add_device(struct translator *translator, const struct mount *mount, const char *rest)
{
	vec_for_each(host, &translator->host) {
		if (!same_string(host->source, mount->source) ||
		    !same_string(host->type, mount->type))
			continue;
		const char *root = below(mount->root, option_of(host, "subvol="));
		if (root)
			add_candidate(translator, bytes_of(host->point), root, rest);
	}
}

// Of mounts on one point, the last hides the others.
static const struct mount *covering_mount(const struct mounts *mounts, const char *path)
{
	const struct mount *best = NULL;
	vec_for_each(mount, mounts)
		if (below(path, bytes_of(mount->point)) &&
		    (!best || strlen(mount->point) >= strlen(best->point)))
			best = mount;
	return best;
}

// The host's mount over `path`, if it is of the same file system in the same place.
static const struct mount *hosts_own(const struct translator *translator, const struct mount *mount,
				     const char *path)
{
	const struct mount *host = covering_mount(&translator->host, path);
	return host && same_string(host->point, mount->point) &&
			       same_string(host->source, mount->source) &&
			       same_string(host->type, mount->type) &&
			       same_string(strstr(host->options, "lowerdir"),
					   strstr(mount->options, "lowerdir"))
		       ? host
		       : NULL;
}

static void add_candidates(struct translator *translator, const char *path)
{
	const struct mount *mount = covering_mount(&translator->mounts, path);
	size_t covered = mount ? without_last_slash(bytes_of(mount->point)).size : 0;
	vec_for_each(overlay, &translator->process->overlays) {
		const char *rest = below(path, bytes_of(overlay->point));
		// A volume that is mounted inside the image hides the image's own files.
		if (rest && (size_t)(rest - path) >= covered)
			add_candidate(translator, bytes_of(overlay->folder), "", rest);
	}
	const struct mount *host = mount ? hosts_own(translator, mount, path) : NULL;
	const char *part = host ? below(mount->root, option_of(host, "subvol=")) : NULL;
	if (!mount || (part && (!*part || same_string(part, "/"))))
		return;
	if (same_string(mount->type, "overlay"))
		add_layers(translator, mount, path + covered);
	else
		add_device(translator, mount, path + covered);
	if (host) // it may show the same part of the device
		add_candidate(translator, bytes_of(path), "", "");
}

// `paths` has `count` strings, end to end.
static const char **make_list(struct arena *arena, const char **paths, size_t count)
{
	const char **list = arena_zeroed(arena, count + 1, sizeof *list);
	for (size_t i = 0; list && i < count; i++, *paths += strlen(*paths) + 1)
		list[i] = *paths;
	return list;
}

static const struct host_paths *intern_found(struct translator *translator, size_t file_count)
{
	struct arena *arena = &translator->reader->input->strings.arena;
	const struct text *found = &translator->found;
	uint64_t hash = hash_bytes(found->at, found->size);
	table_for_each_match(index, &translator->known_table, hash) {
		const struct translation *known = &translator->known.at[index];
		if (known->key.size == found->size &&
		    bytes_start_with(known->key, found->at, found->size))
			return known->paths;
	}
	const char *copy = arena_copy(arena, found->at, found->size), *next = copy;
	struct host_paths *paths = copy ? ARENA_NEW(arena, struct host_paths) : NULL;
	struct translation fresh = { { (const uint8_t *)copy, found->size }, paths };
	if (!paths || !(paths->files = make_list(arena, &next, file_count)) ||
	    !(paths->debug_folders =
		      make_list(arena, &next, translator->found_count - file_count)) ||
	    table_push(&translator->known_table, hash, &translator->known, fresh) == NONE)
		return NULL;
	return paths;
}

// NULL if the path needs no translation, or has none.
static const struct host_paths *translate(struct translator *translator, const char *path)
{
	translator->found.size = translator->found_count = 0;
	if (path[0] != '/' || path[1] == '/')
		return NULL;
	add_candidates(translator, path);
	size_t file_count = translator->found_count;
	if (!file_count || translator->found.failure ||
	    (file_count == 1 && same_string(translator->found.at, path)))
		return NULL;
	add_candidates(translator,
		       starts_with(path, "/app/") ? "/app/lib/debug" : "/usr/lib/debug");
	return translator->found.failure ? NULL : intern_found(translator, file_count);
}

static bool translate_maps(struct translator *translator, struct sysprof_task *process)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%" PRId32 "/mountinfo", process->id);
	translator->process = process;
	if (!vec_sort_by_key(&process->overlays) ||
	    !read_mounts(translator, path, &translator->mounts, take_mountinfo_line))
		return false;
	vec_for_each(entry, &process->maps) {
		bool repeats = entry > process->maps.at &&
			       same_string(entry->map.path, entry[-1].map.path);
		entry->identity.host_paths = repeats ? entry[-1].identity.host_paths
						     : translate(translator, entry->map.path);
	}
	return true;
}

bool sysprof_translate_paths(struct sysprof_reader *reader)
{
	CLEANUP(translator_free) struct translator translator = { reader };
	if (!read_mounts(&translator, "/proc/mounts", &translator.host, take_mounts_line))
		return false;
	vec_for_each(process, &reader->tasks)
		if (process->maps.count && !translate_maps(&translator, process))
			return false;
	return true;
}
