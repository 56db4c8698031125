// The parts of a binary's debug information that are in other files.
#include "binary/dwarf/unit.h"

static struct dwarf *open_once(struct dwarf *dwarf, struct related *related,
			       struct dwarf *(*open)(void *context))
{
	if (open && once_begin(&related->once)) {
		related->dwarf = open(dwarf->source.context);
		once_end(&related->once);
	}
	return related->dwarf;
}

struct dwarf *dwarf_supplement(struct dwarf *dwarf)
{
	return open_once(dwarf, &dwarf->supplement, dwarf->source.ops->open_supplement);
}

static struct unit *find_split_unit(struct dwarf *dwarf, uint64_t id)
{
	dwarf_list_units(dwarf);
	vec_for_each(header, &dwarf->units) {
		// Before DWARF 5 the id is in the root entry.
		struct unit *unit = dwarf_open_unit(dwarf, header);
		if (unit && unit->split_id == id)
			return unit;
	}
	return NULL;
}

bool dwarf_has_split_unit(struct dwarf *dwarf, uint64_t id)
{
	return find_split_unit(dwarf, id);
}

// Takes over `file`, which may be NULL.
static bool adopt_split_unit(struct unit *skeleton, struct dwarf *file)
{
	skeleton->split = file ? find_split_unit(file, skeleton->split_id) : NULL;
	if (skeleton->split)
		skeleton->split->skeleton = skeleton;
	else
		dwarf_free(file);
	return skeleton->split;
}

static void open_split_unit(struct unit *skeleton)
{
	struct dwarf *dwarf = skeleton->dwarf;
	const struct dwarf_file_ops *ops = dwarf->source.ops;
	struct dwarf *package = open_once(dwarf, &dwarf->package, ops->open_package);
	if (package && adopt_split_unit(skeleton, package_open_unit(package, skeleton->split_id)))
		return;
	const char *folder = unit_string(skeleton, skeleton->root.folder);
	const char *name = unit_string(skeleton, skeleton->root.split_name);
	if (name && ops->open_split && !unit_budget(skeleton)->is_spent)
		adopt_split_unit(skeleton, ops->open_split(dwarf->source.context, folder, name,
							   skeleton->split_id));
}

struct unit *unit_with_entries(struct unit *unit)
{
	if (unit->root.split_name.form && once_begin(&unit->split_once)) {
		open_split_unit(unit);
		once_end(&unit->split_once);
	}
	return unit->split ? unit->split : unit;
}
