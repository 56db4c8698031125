// Where the host had the files that a container's process mapped.
//
// A path is followed through the mount that covers it: to an overlay's layers, or to where the host
// has the same device. That is all that Flatpak takes. For podman, the recorder adds the layers.
#include <inttypes.h>
#include <limits.h>

#include "base/sorted.h"
#include "source/sysprof/mount_table.h"
#include "source/sysprof/reader.h"

// The files that one path may be, at most. Images have up to 128 layers.
#define MAX_CANDIDATES 256
// Each path is held against each mount. A step is one such comparison, or one byte of a result.
#define FREE_STEPS (256 * MIB)
#define STEPS_FOR_EACH_BYTE 128 // of the capture
#define COMPARED_IN_A_STEP 256	// bytes

struct translation {
	struct bytes key;
	const struct host_paths *paths;
};

// Most processes see the same mounts and map the same files.
struct answer {
	uint64_t view; // the hash of a process's mounts and overlays
	const char *path;
	const struct host_paths *paths;
};

struct translator {
	struct sysprof_reader *reader;
	struct mounts host;
	struct arena host_arena;
	VEC(struct translation) known;
	VEC(struct answer) answers;
	struct table known_table, answer_table;
	uint64_t steps_left;
	bool is_incomplete; // for want of steps, or of room for mounts

	// Of the process at hand.
	const struct sysprof_task *process;
	uint64_t view;
	struct bytes unparsed; // its mountinfo, until a path needs it
	struct mounts mounts;
	struct arena arena;
	struct text found; // paths, each with a NUL after it
	size_t found_count;
};

static void translator_free(struct translator *translator)
{
	vec_free(&translator->host);
	vec_free(&translator->mounts);
	vec_free(&translator->known);
	table_free(&translator->known_table);
	vec_free(&translator->answers);
	table_free(&translator->answer_table);
	text_free(&translator->found);
	arena_free(&translator->host_arena);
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
	if (process && process->overlays.count < MAX_CANDIDATES)
		(void)vec_push(&process->overlays, overlay);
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
	if (strncmp(path, (const char *)folder.at, folder.size) != 0)
		return NULL;
	return !path[folder.size] || path[folder.size] == '/' ? path + folder.size : NULL;
}

static void add_candidate(struct translator *translator, struct bytes folder, const char *middle,
			  const char *rest)
{
	if (!bytes_start_with(folder, "/", 1) || translator->found_count == MAX_CANDIDATES ||
	    folder.size + strnlen(middle, PATH_MAX) + strnlen(rest, PATH_MAX) > PATH_MAX)
		return;
	translator->found_count++;
	text_add(&translator->found, folder.at, without_last_slash(folder).size);
	text_add(&translator->found, middle, without_last_slash(bytes_of(middle)).size);
	text_add(&translator->found, rest, strlen(rest) + 1);
}

static void add_layers(struct translator *translator, const struct mount *mount, const char *rest)
{
	add_candidate(translator, mount->upper_layer, mount->root, rest);
	struct bytes layers = mount->lower_layers;
	for (size_t i = 0; layers.size && i < MAX_CANDIDATES; i++) {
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
		const char *root = below(mount->root, host->subvolume);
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
			       same_bytes(host->lower_layers, mount->lower_layers) &&
			       same_bytes(host->upper_layer, mount->upper_layer)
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
	const char *part = host ? below(mount->root, host->subvolume) : NULL;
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
		if (same_bytes(known->key, text_bytes(found)))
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

static uint64_t steps_through(const struct mounts *mounts)
{
	return mounts->count + mounts->text_size / COMPARED_IN_A_STEP;
}

static void count_steps(struct translator *translator)
{
	uint64_t steps = translator->found.size + 2 * (steps_through(&translator->host) +
						       steps_through(&translator->mounts));
	translator->steps_left -= MIN(translator->steps_left, steps);
	translator->is_incomplete |=
		!translator->steps_left || translator->host.is_cut || translator->mounts.is_cut;
}

// False if memory ran out.
static bool look_up(struct translator *translator, const char *path,
		    const struct host_paths **paths)
{
	uint64_t hash = hash_mix(translator->view, hash_string(path));
	table_for_each_match(index, &translator->answer_table, hash) {
		const struct answer *known = &translator->answers.at[index];
		if (known->view == translator->view && same_string(known->path, path)) {
			*paths = known->paths;
			return true;
		}
	}
	if (!translator->steps_left)
		return true;
	if (translator->unparsed.size && !mounts_parse(&translator->mounts, LIST_MOUNTINFO,
						       translator->unparsed, &translator->arena))
		return false;
	translator->unparsed.size = 0;
	*paths = translate(translator, path);
	count_steps(translator);
	return table_push(&translator->answer_table, hash, &translator->answers,
			  (struct answer){ translator->view, path, *paths }) != NONE;
}

static uint64_t view_of(const struct sysprof_task *process, struct bytes mountinfo)
{
	uint64_t view = hash_bytes(mountinfo.at, mountinfo.size);
	vec_for_each(overlay, &process->overlays)
		view = hash_mix(hash_mix(view, hash_string(overlay->folder)),
				hash_string(overlay->point));
	return view;
}

static bool translate_maps(struct translator *translator, struct sysprof_task *process)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%" PRId32 "/mountinfo", process->id);
	struct sysprof_file *file = sysprof_find_file(translator->reader, path);
	if (!file && !process->overlays.count)
		return true;
	if (!vec_sort_by_key(&process->overlays))
		return false;
	translator->process = process;
	translator->unparsed = sysprof_contents(translator->reader, file);
	translator->view = view_of(process, translator->unparsed);
	translator->mounts.count = translator->mounts.text_size = 0;
	arena_reset(&translator->arena);
	vec_for_each(entry, &process->maps)
		if (!look_up(translator, entry->map.path, &entry->identity.host_paths))
			return false;
	sysprof_drop_contents(file);
	return true;
}

bool sysprof_translate_paths(struct sysprof_reader *reader)
{
	CLEANUP(translator_free) struct translator translator = { reader };
	translator.steps_left = FREE_STEPS + STEPS_FOR_EACH_BYTE * reader->file.size;
	struct bytes host = sysprof_contents(reader, sysprof_find_file(reader, "/proc/mounts"));
	if (!mounts_parse(&translator.host, LIST_MOUNTS, host, &translator.host_arena))
		return false;
	vec_for_each(process, &reader->tasks)
		if (process->maps.count && !translate_maps(&translator, process))
			return false;
	if (translator.is_incomplete)
		notify_warning(reader->input->notifier,
			       "%s: has too many mounts and paths to follow them all, so some "
			       "files of containers may not be found",
			       reader->input->name);
	return true;
}
