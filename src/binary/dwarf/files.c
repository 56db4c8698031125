#include "binary/dwarf/files.h"

#include "base/limits.h"
#include "base/table.h"
#include "binary/find/finder.h"

struct dwarf_file {
	const struct elf *elf;
	struct elf *owned;  // `elf`, if it closes with this
	const char *suffix; // of its sections' names
	const struct elf *program;
	struct finder *finder;
	struct dwarf_budget *budget;

	// Of the first file: those that have added to the budget. Each does once, however many
	// skeletons name it.
	pthread_mutex_t lock;
	struct table counted;
};

// What a file says of its dwz supplement. The standard's way has a checksum for the build id.
struct supplement_link {
	const char *name;
	struct build_id build_id;
	struct bytes checksum;
};

static struct bytes section_named(const struct elf *elf, const char *name)
{
	return elf_section_data(elf, elf_find_section(elf, name));
}

// In a .dwo, gcc gives each type unit a section of its own, of the same name as the main one, which
// comes last.
static struct elf_section *find_split_entries(const struct elf *elf)
{
	struct elf_section *last = NULL;
	vec_for_each(section, &elf->sections)
		if (ends_with(section->name, "debug_info.dwo") && !(section->flags & SHF_GROUP))
			last = section;
	return last;
}

static struct elf_section *find_section(const struct dwarf_file *file, enum dwarf_section which)
{
	if (which == DEBUG_INFO && *file->suffix)
		return find_split_entries(file->elf);
	char name[32];
	snprintf(name, sizeof name, "%s%s", dwarf_section_name(which),
		 which == DEBUG_CU_INDEX ? "" : file->suffix);
	return elf_find_section(file->elf, name);
}

static struct bytes load_section(void *context, enum dwarf_section which)
{
	const struct dwarf_file *file = context;
	struct elf_section *section = find_section(file, which);
	struct bytes data = finder_section_data(file->finder, file->elf, section);
	if (section && section->owns_data)
		budget_pay(file->budget, data.size);
	return which == DEBUG_STR || which == DEBUG_LINE_STR ? whole_strings(data) : data;
}

static void drop_pages(void *context, struct bytes part)
{
	const struct dwarf_file *file = context;
	struct bytes mapped = file->elf->file.bytes;
	// An expanded or relocated section is on the heap, where dropped pages are lost.
	if ((uintptr_t)part.at - (uintptr_t)mapped.at < mapped.size)
		file_drop_pages(part);
}

static void close_file(void *context)
{
	struct dwarf_file *file = context;
	elf_close(file->owned);
	table_free(&file->counted);
	free(file);
}

static struct dwarf *open_file(const struct dwarf_file_ops *ops, struct dwarf_file model)
{
	struct dwarf_file *file = model.elf ? NEW(struct dwarf_file) : NULL;
	if (!file) {
		elf_close(model.owned);
		return NULL;
	}
	*file = model;
	const struct elf_section *lines = find_section(file, DEBUG_LINE);
	return dwarf_new(&(struct dwarf_source){ ops, file, file->elf->swap,
						 elf_lowest_code_address(file->elf), file->budget,
						 lines && lines->flags & SHF_COMPRESSED });
}

static void add_to_budget(struct dwarf_file *first, const struct elf *elf)
{
	uint32_t hash = hash_mix(hash_u64(elf->file.device), elf->file.inode), position = hash;
	pthread_mutex_lock(&first->lock);
	if (table_next_match(&first->counted, hash, &position) == NONE &&
	    table_add(&first->counted, hash, 0))
		first->budget->left += (int64_t)(LIMIT_DWARF_WORK_RATIO * elf->stored_size);
	pthread_mutex_unlock(&first->lock);
	budget_pay(first->budget, elf->sections.count * sizeof(struct elf_section));
}

// These files refer to no further ones, so links cannot form a loop.
static const struct dwarf_file_ops related_ops = { load_section, drop_pages, .close = close_file };

// Takes over `elf`, which may be NULL.
static struct dwarf *open_related(struct dwarf_file *from, struct elf *elf, const char *suffix)
{
	if (elf)
		add_to_budget(from, elf);
	return open_file(&related_ops,
			 (struct dwarf_file){ elf, elf, suffix, .finder = from->finder,
					      .budget = from->budget });
}

static struct supplement_link read_standard_link(const struct elf *elf)
{
	struct cursor c = cursor_over(section_named(elf, ".debug_sup"), elf->swap);
	cursor_skip(&c, 3); // version, and whether this is the supplement
	struct supplement_link link = { .name = take_string(&c) };
	link.checksum = take_bytes(&c, take_uleb(&c));
	return link;
}

static bool has_checksum(void *context, const struct elf *elf)
{
	const struct bytes *wanted = context;
	struct bytes found = read_standard_link(elf).checksum;
	return found.size == wanted->size && bytes_start_with(found, wanted->at, wanted->size);
}

static struct supplement_link read_link(const struct elf *elf)
{
	struct cursor c = cursor_over(section_named(elf, ".gnu_debugaltlink"), elf->swap);
	if (!c.left)
		return read_standard_link(elf);
	struct supplement_link link = { .name = take_string(&c) };
	link.build_id = build_id_from_bytes(cursor_rest(&c));
	return link;
}

static struct dwarf *open_supplement(void *context)
{
	struct dwarf_file *file = context;
	struct supplement_link link = read_link(file->elf);
	struct related_file wanted = {
		.name = link.name,
		.beside = file->elf,
		.build_id = link.build_id,
		.accepts = link.checksum.size ? has_checksum : NULL,
		.context = &link.checksum,
	};
	struct elf *elf = *link.name ? finder_open_related(file->finder, &wanted) : NULL;
	if (!elf)
		finder_note(file->finder,
			    "%s: its dwz file %s is missing or of another build, so some inlined "
			    "calls are left out",
			    file->program->path, link.name);
	return open_related(file, elf, "");
}

static bool is_package(void *context, const struct elf *elf)
{
	(void)context;
	return elf_find_section(elf, ".debug_cu_index");
}

static struct elf *package_beside(const struct dwarf_file *file, const char *name,
				  const struct elf *beside)
{
	AUTO_FREE char *package = memory_format("%s.dwp", base_name(name));
	struct related_file wanted = { package, .beside = beside, .accepts = is_package };
	return package ? finder_open_related(file->finder, &wanted) : NULL;
}

// A package of another build does no harm: units are looked up in it by their ids.
static struct dwarf *open_package(void *context)
{
	struct dwarf_file *file = context;
	struct elf *elf = package_beside(file, file->program->path, file->program);
	if (!elf && file->elf != file->program)
		elf = package_beside(file, file->program->path, file->elf);
	if (!elf && file->elf != file->program)
		elf = package_beside(file, file->elf->path, file->elf);
	return open_related(file, elf, ".dwo");
}

struct wanted_unit {
	struct dwarf_file *from;
	uint64_t id;
};

static bool has_split_unit(void *context, const struct elf *elf)
{
	const struct wanted_unit *unit = context;
	struct dwarf_file *from = unit->from;
	add_to_budget(from, elf);
	struct dwarf *dwarf = open_file(
		&related_ops, (struct dwarf_file){ elf, NULL, ".dwo", .finder = from->finder,
						   .budget = from->budget });
	bool has_it = dwarf && dwarf_has_split_unit(dwarf, unit->id);
	dwarf_free(dwarf);
	return has_it;
}

static struct dwarf *open_split(void *context, const char *folder, const char *name, uint64_t id)
{
	struct dwarf_file *file = context;
	struct wanted_unit unit = { file, id };
	struct related_file wanted = { name, folder, file->program, .accepts = has_split_unit,
				       .context = &unit };
	struct elf *elf = finder_open_related(file->finder, &wanted);
	if (!elf && !file->budget->is_spent)
		finder_note(file->finder,
			    "%s: .dwo files are missing or of another build, so their inlined "
			    "calls are left out",
			    file->program->path);
	return open_related(file, elf, ".dwo");
}

struct dwarf *dwarf_files_open(const struct elf *debug, const struct elf *program,
			       struct finder *finder, struct dwarf_budget *budget)
{
	static const struct dwarf_file_ops ops = { load_section, drop_pages, open_supplement,
						   open_package, open_split, close_file };
	budget->left =
		(int64_t)(LIMIT_DWARF_WORK_BASE + LIMIT_DWARF_WORK_RATIO * debug->stored_size);
	return open_file(&ops, (struct dwarf_file){ debug, NULL, "", program, finder, budget });
}
