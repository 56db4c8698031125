// Finding debug files.
#include <errno.h>
#include <libdeflate.h>
#include <unistd.h>

#include "binary/find/internal.h"

// Debug files that link to further ones. The bound is also what ends a loop.
#define LONGEST_CHAIN 8

// One look for the debug file of one binary.
struct debug_hunt {
	struct finder *finder;
	const struct elf *binary;
	const char *path; // on the recorded machine
	const char *root; // under which the binary was found
	// The best so far. It may have only symbols, or only a link to a further file.
	struct elf *best;
	const char *link_name; // the binary's own; NULL if it has none
};

enum worth {
	IS_ABSENT,
	HAS_NO_NAMES,
	HAS_SYMBOLS,
	HAS_DWARF,
};

static enum worth worth_of(const struct elf *elf)
{
	if (!elf)
		return IS_ABSENT;
	if (elf_find_section(elf, ".debug_info"))
		return HAS_DWARF;
	return elf_find_section(elf, ".symtab") ? HAS_SYMBOLS : HAS_NO_NAMES;
}

// Takes over `elf`, which may be NULL.
static void keep_if_better(struct debug_hunt *hunt, struct elf *elf)
{
	bool is_better = worth_of(elf) > worth_of(hunt->best) &&
			 (!hunt->binary || !elf_is_file(elf, &hunt->binary->file));
	elf_close(is_better ? hunt->best : elf);
	hunt->best = is_better ? elf : hunt->best;
}

struct debug_link {
	const char *name; // NULL if there is none
	uint32_t checksum;
};

static struct debug_link link_in(const struct elf *elf)
{
	struct cursor c = cursor_over(
		elf_section_data(elf, elf_find_section(elf, ".gnu_debuglink")), elf->swap);
	struct debug_link link = { take_string(&c) };
	size_t size = strlen(link.name) + 1;
	cursor_skip(&c, align_up(size, 4) - size);
	link.checksum = take_u32(&c);
	return c.failed || !*link.name ? (struct debug_link){ 0 } : link;
}

// Passes `elf` on if it is what the link in `from` means, and closes it if not.
static struct elf *with_checksum(struct debug_hunt *hunt, const struct elf *from, struct elf *elf)
{
	if (elf && !elf_is_file(elf, &from->file)) {
		uint32_t checksum = libdeflate_crc32(0, elf->bytes.at, elf->bytes.size);
		if (elf->file.bytes.size)
			file_drop_pages(elf->bytes);
		if (checksum == link_in(from).checksum)
			return elf;
		finder_note(hunt->finder,
			    "%s does not have the checksum that %s asks of its debug file, so it "
			    "is not used",
			    elf->path, from->path);
	}
	elf_close(elf);
	return NULL;
}

// Beside `from` as it was found, then beside the binary's recorded path.
static struct elf *open_link(struct debug_hunt *hunt, const struct elf *from)
{
	static const struct {
		bool is_rooted;
		const char *before, *after; // the folder
	} places[] = {
		{ false, "", "" }, { false, "", ".debug/" }, { true, SYSTEM_DEBUG_FOLDER, "" },
		{ true, "", "" },  { true, "", ".debug/" },
	};
	const char *name = link_in(from).name;
	struct elf *elf = NULL;
	for (size_t i = 0; name && !elf && i < ARRAY_SIZE(places); i++) {
		const char *path = places[i].is_rooted ? hunt->path : from->path;
		elf = with_checksum(hunt, from,
				    finder_open(hunt->finder, "%s%s%.*s%s%s",
						places[i].is_rooted ? hunt->root : "",
						places[i].before, folder_length(path), path,
						places[i].after, name));
	}
	if (elf || !name)
		return elf;
	AUTO_VEC struct found_paths paths = search_by_name(hunt->finder->search, name);
	for (size_t i = 0; !elf && i < paths.count; i++)
		elf = with_checksum(hunt, from, finder_open(hunt->finder, "%s", paths.at[i]));
	return elf;
}

// Takes over `elf`, a debug file of the binary or NULL, and follows its links. True once there is
// no call to look further.
static bool take(struct debug_hunt *hunt, struct elf *elf)
{
	for (int length = 1; elf; length++) {
		struct elf *next = worth_of(elf) < HAS_DWARF && length < LONGEST_CHAIN
					   ? open_link(hunt, elf)
					   : NULL;
		keep_if_better(hunt, elf);
		elf = next;
	}
	return worth_of(hunt->best) == HAS_DWARF;
}

static bool try_installed(struct debug_hunt *hunt, const struct build_id *id)
{
	const char *roots[] = { hunt->root, hunt->finder->sysroot, "" };
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if ((!i || !same_string(roots[i], roots[i - 1])) &&
		    take(hunt, with_build_id(finder_open_system_link(hunt->finder, roots[i], id,
								     ".debug"),
					     id)))
			return true;
	return take(hunt, with_build_id(finder_open_cached(hunt->finder, id, "debug"), id)) ||
	       take(hunt, with_build_id(finder_open_cached(hunt->finder, id, "elf"), id));
}

static bool try_search(struct debug_hunt *hunt, const struct build_id *id)
{
	AUTO_VEC struct found_paths paths = search_by_build_id(hunt->finder->search, id);
	vec_for_each(path, &paths)
		if (take(hunt, with_build_id(finder_open(hunt->finder, "%s", *path), id)))
			return true;
	return false;
}

// With no build id, the two at least have to agree on where everything is.
static bool has_same_layout(const struct elf *binary, const struct elf *debug)
{
	bool has_any = false;
	const struct elf_section *other = debug->sections.at,
				 *end = other ? other + debug->sections.count : NULL;
	vec_for_each(section, &binary->sections) {
		if (!(section->flags & SHF_ALLOC))
			continue;
		while (other != end && !same_string(other->name, section->name))
			other++;
		if (other == end || other->address != section->address ||
		    other->size != section->size)
			return false;
		has_any = true;
	}
	return has_any && binary->arch == debug->arch && binary->entry == debug->entry;
}

// Takes over `elf`, which has only its name to speak for it.
static bool take_if_it_fits(struct debug_hunt *hunt, struct elf *elf)
{
	const struct elf *binary = hunt->binary;
	// Under the link's name, it has failed the checksum already.
	if (elf && !same_string(base_name(elf->path), hunt->link_name) &&
	    (binary->build_id.size || elf->build_id.size
		     ? build_id_matches(&binary->build_id, &elf->build_id)
		     : !hunt->link_name && has_same_layout(binary, elf)))
		return take(hunt, elf);
	elf_close(elf);
	return false;
}

static bool try_by_name(struct debug_hunt *hunt)
{
	static const struct {
		const char *before, *after; // the path
	} places[] = {
		{ "", ".debug" },
		{ SYSTEM_DEBUG_FOLDER, ".debug" },
		{ SYSTEM_DEBUG_FOLDER, "" },
		{ "", ".symbols" }, // FreeBSD's kernel, up to 10
	};
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (take_if_it_fits(hunt,
				    finder_open(hunt->finder, "%s%s%s%s", hunt->root,
						places[i].before, hunt->path, places[i].after)))
			return true;
	// Where pmcstat has it, for a root that is not this machine's.
	if (*hunt->root &&
	    take_if_it_fits(hunt, finder_open(hunt->finder, SYSTEM_DEBUG_FOLDER "%s%s.debug",
					      hunt->root, hunt->path)))
		return true;
	AUTO_FREE char *name = memory_format("%s.debug", hunt->path);
	AUTO_VEC struct found_paths paths = search_by_name(hunt->finder->search, name ? name : "");
	vec_for_each(path, &paths)
		if (take_if_it_fits(hunt, finder_open(hunt->finder, "%s", *path)))
			return true;
	return false;
}

void finder_add_debug_folder(struct finder *finder, const char *folder)
{
	pthread_mutex_lock(&finder->lock);
	strings_add(&finder->debug_folders, folder);
	pthread_mutex_unlock(&finder->lock);
}

// NULL past the last.
static const char *debug_folder(struct finder *finder, size_t index)
{
	pthread_mutex_lock(&finder->lock);
	const struct strings *folders = &finder->debug_folders;
	const char *folder = index < folders->all.count ? strings_at(folders, index) : NULL;
	pthread_mutex_unlock(&finder->lock);
	return folder;
}

// The binary's path is the host's, so any tail of it may be what the container files it under.
static bool try_debug_folder(struct debug_hunt *hunt, const char *folder)
{
	const struct build_id *id = &hunt->binary->build_id;
	const char *root = hunt->finder->sysroot, *name = base_name(hunt->path);
	struct build_id_text text = build_id_text(id);
	if (id->size &&
	    take(hunt, with_build_id(finder_open(hunt->finder, "%s%s/.build-id/%.2s/%s.debug", root,
						 folder, text.hex, text.hex + 2),
				     id)))
		return true;
	for (const char *tail = hunt->path; hunt->link_name && tail < name; tail++)
		if (*tail == '/' &&
		    take(hunt,
			 with_checksum(hunt, hunt->binary,
				       finder_open(hunt->finder, "%s%s%.*s%s", root, folder,
						   (int)(name - tail), tail, hunt->link_name))))
			return true;
	return false;
}

static bool try_debug_folders(struct debug_hunt *hunt)
{
	const char *folder;
	for (size_t i = 0; (folder = debug_folder(hunt->finder, i)); i++)
		if (try_debug_folder(hunt, folder))
			return true;
	return false;
}

static struct elf *open_mini_debug_info(struct finder *finder, const struct elf *elf)
{
	int failure;
	struct bytes packed = elf_section_data(elf, elf_find_section(elf, ".gnu_debugdata"));
	struct elf *mini = elf_open_packed(elf->path, packed, elf->stored_size, &failure);
	if (failure == EFBIG)
		finder_note_expansion(finder, elf->path, ".gnu_debugdata", elf->stored_size);
	return mini;
}

// A binary that was found under some root, such as a container's, has its debug files there too.
static char *root_of(const struct finder *finder, const struct elf *elf, const char *path)
{
	size_t length = strlen(elf->path) - strlen(path);
	bool is_gone = process_root_length(elf->path) && access(elf->path, F_OK) != 0;
	if (path[0] == '/' && ends_with(elf->path, path) && length && !is_gone)
		return memory_format("%.*s", (int)length, elf->path);
	return memory_copy_string(finder->sysroot);
}

struct elf *finder_open_debug_file(struct finder *finder, const struct elf *elf, const char *path)
{
	AUTO_FREE char *root = finder ? root_of(finder, elf, path) : NULL;
	if (!root)
		return NULL;
	const struct build_id *id = &elf->build_id;
	struct debug_hunt hunt = { finder, elf, path, root, .link_name = link_in(elf).name };
	if (try_installed(&hunt, id) || take(&hunt, open_link(&hunt, elf)) || try_by_name(&hunt) ||
	    try_debug_folders(&hunt) || try_search(&hunt, id) ||
	    take(&hunt, finder_download(finder, id, DOWNLOAD_DEBUG, path)))
		return hunt.best;
	keep_if_better(&hunt, worth_of(hunt.best) < HAS_SYMBOLS ? open_mini_debug_info(finder, elf)
								: NULL);
	return hunt.best;
}

struct elf *finder_open_debug_by_id(struct finder *finder, const char *root,
				    const struct wanted_file *wanted)
{
	const struct build_id *id = &wanted->build_id;
	struct debug_hunt hunt = { finder, .path = wanted->path, .root = root };
	if (!try_installed(&hunt, id) && !try_search(&hunt, id) && !wanted->is_local_only)
		take(&hunt, finder_download(finder, id, DOWNLOAD_DEBUG, wanted->path));
	return hunt.best;
}
