// Finding the files that debug information refers to.
#include "binary/find/internal.h"

// Passes `elf` on if it is the wanted one, and closes it if not.
static struct elf *if_related(const struct related_file *related, struct elf *elf)
{
	if (related->build_id.size)
		elf = with_build_id(elf, &related->build_id);
	if (!elf || !related->accepts || related->accepts(related->context, elf))
		return elf;
	elf_close(elf);
	return NULL;
}

// A relative name counts from where the file really is, and not from a .build-id link to it.
static struct elf *open_beside(struct finder *finder, const struct related_file *related)
{
	AUTO_FREE char *real = finder_resolve(finder, related->beside->path);
	const char *paths[] = { real ? real : "", related->beside->path };
	const char *names[] = { related->name, base_name(related->name) };
	struct elf *elf = NULL;
	for (size_t i = 0; !elf && i < 4; i++)
		elf = if_related(related, finder_open(finder, "%.*s%s", folder_length(paths[i % 2]),
						      paths[i % 2], names[i / 2]));
	return elf;
}

static struct elf *open_as_named(struct finder *finder, const struct related_file *related,
				 const char *root)
{
	if (related->name[0] == '/')
		return if_related(related, finder_open(finder, "%s%s", root, related->name));
	if (!related->folder)
		return NULL;
	return if_related(related,
			  finder_open(finder, "%s%s/%s", related->folder[0] == '/' ? root : "",
				      related->folder, related->name));
}

static struct elf *open_in_container(struct finder *finder, const struct related_file *related)
{
	const char *path = related->beside ? related->beside->path : "";
	AUTO_FREE char *root = memory_format("%.*s", (int)process_root_length(path), path);
	return root && *root ? open_as_named(finder, related, root) : NULL;
}

struct elf *finder_open_related(struct finder *finder, const struct related_file *related)
{
	if (!finder)
		return NULL;
	struct elf *elf = open_in_container(finder, related);
	if (!elf)
		elf = open_as_named(finder, related, finder->sysroot);
	if (!elf && *finder->sysroot) // a cross build leaves its files on this machine
		elf = open_as_named(finder, related, "");
	if (!elf && related->beside)
		elf = open_beside(finder, related);
	if (elf)
		return elf;
	AUTO_VEC struct found_paths paths = search_by_name(finder->search, related->name);
	for (size_t i = 0; !elf && i < paths.count; i++)
		elf = if_related(related, finder_open(finder, "%s", paths.at[i]));
	if (elf || !related->build_id.size)
		return elf;
	struct wanted_file wanted = { .path = related->name, .build_id = related->build_id };
	return if_related(related, finder_open_debug_by_id(finder, finder->sysroot, &wanted));
}
