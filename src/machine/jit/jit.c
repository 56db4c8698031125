#include "machine/jit/jit.h"

#include "machine/jit/internal.h"
#include "machine/sweep.h"

static uint64_t hash_of(const struct kernel *kernel, int32_t pid)
{
	return hash_mix((uintptr_t)kernel, (uint32_t)pid);
}

struct jit *jit_find(const struct modules *modules, const struct kernel *kernel, int32_t pid)
{
	table_for_each_match(index, &modules->jit_table, hash_of(kernel, pid))
		if (modules->jits.at[index]->pid == pid &&
		    modules->jits.at[index]->kernel == kernel)
			return modules->jits.at[index];
	return NULL;
}

struct jit *jit_for_process(struct modules *modules, struct kernel *kernel, int32_t pid)
{
	struct jit *jit = jit_find(modules, kernel, pid);
	if (jit)
		return jit;
	jit = NEW(struct jit);
	if (!jit ||
	    table_push(&modules->jit_table, hash_of(kernel, pid), &modules->jits, jit) == NONE) {
		free(jit);
		return NULL;
	}
	jit->kernel = kernel;
	jit->pid = pid;
	return jit;
}

void jit_note_start(struct jit *jit, uint64_t time)
{
	if (jit)
		jit->is_finished = jit->has_exited = false; // The number may have a new owner.
	if (jit && !jit->is_dated) {
		jit->started = time;
		jit->is_dated = true;
	}
}

void jit_note_exit(struct jit *jit)
{
	if (jit)
		jit->has_exited = true;
}

void jit_free(struct jit *jit)
{
	jit_free_map(jit);
	for (struct jit_dump_file *file = jit->dumps, *earlier; file; file = earlier) {
		earlier = file->earlier;
		dump_file_free(file);
		free(file);
	}
	free(jit);
}

void jit_keep(struct jit *jit)
{
	if (jit->is_kept)
		return;
	jit->is_kept = true;
	for (struct jit_dump_file *file = jit->dumps; file; file = file->earlier) {
		module_keep(file->module);
		pending_drop_places(file);
	}
}

bool jit_free_unkept(struct modules *modules)
{
	size_t kept = 0;
	vec_for_each(jit, &modules->jits) {
		if ((*jit)->is_kept)
			modules->jits.at[kept++] = *jit;
		else
			jit_free(*jit);
	}
	modules->jits.count = kept;
	table_free(&modules->jit_table);
	for (size_t i = 0; i < kept; i++) {
		struct jit *jit = modules->jits.at[i];
		jit->is_kept = false;
		if (!table_add(&modules->jit_table, hash_of(jit->kernel, jit->pid), i))
			return false;
	}
	return true;
}

// "jit-PID.dump", by the number that the process has in its own container.
bool jit_is_dump_path(const char *path)
{
	return ends_with(path, ".dump") && starts_with(base_name(path), "jit-");
}

bool jit_announce_dump(struct module *module, uint64_t time)
{
	if (module->dump)
		return true;
	module->dump = NEW(struct jit_dump_file);
	if (!module->dump)
		return false;
	module->dump->earlier = module->jit->dumps;
	module->dump->module = module;
	module->dump->announced = time;
	module->dump->fd = -1;
	module->jit->dumps = module->dump;
	return true;
}

// Gives what the first dump that knows the address has there. If a dump is behind, a pending place
// stands in for that.
bool jit_mapping_at(struct module *memory, uint64_t address, uint64_t time, struct mapping *found)
{
	struct jit_dump_file *awaited = NULL;
	struct jit_search unanswered = { 0 };
	for (struct module *module = memory; module; module = module->inherited) {
		for (struct jit_dump_file *file = module->jit->dumps; file; file = file->earlier) {
			if (time && file->announced > time)
				continue;
			struct jit_search search = dump_file_search_at(file, address, time);
			if (search.may_be_behind && search.found.size)
				return pending_mapping(file, memory, &search, found);
			if (search.may_be_behind && !awaited) {
				awaited = file;
				unanswered = search;
			}
			dump_file_judge(file, time, &search);
			struct jit_placement code = search.found;
			*found = (struct mapping){ code.address, code.address + code.size,
						   code.offset, file->module };
			if (code.size)
				return true;
		}
	}
	return awaited && pending_mapping(awaited, memory, &unanswered, found);
}

void jit_prepare(struct module *module)
{
	if (module->jit && !module->dump)
		jit_read_map(module->jit);
}

static void symbolize_in_dump(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	const struct jitdump *dump;
	struct jit_code *code = dump_file_code_at(module->dump, offset, &dump);
	if (!code)
		return;
	symbolized->symbol = (struct symbol){ jitdump_name_of(dump, code), code->offset,
					      code->offset + code->size };
	symbolized->frame_count = module->modules->detail & DETAIL_LINES &&
				  jitdump_line_at(dump, code, offset, symbolized->frames);
}

// A child that has overwritten its parent's code has no use for its parent's name.
static void symbolize_in_maps(const struct module *module, uint64_t address, struct symbol *symbol)
{
	while (module && module->jit && !jit_name_in_map(module->jit, address, symbol))
		module = module->inherited;
}

static void symbolize_pending(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	struct pending_place place;
	if (!pending_place_at(module->dump, offset, &place))
		return;
	struct jit_search search = { place.address, place.earliest, place.latest };
	dump_file_read_on(module->dump);
	dump_file_search(module->dump, &search);
	dump_file_judge(module->dump, 0, &search);
	struct symbol *symbol = &symbolized->symbol;
	uint64_t origin = place.address;
	if (search.found.size) {
		origin += search.found.offset - search.found.address;
		symbolize_in_dump(module, origin, symbolized);
	} else if (!search.is_contested) {
		symbolize_in_maps(place.memory, origin, symbol);
	}
	symbol->start += offset - origin;
	symbol->end += offset - origin;
	if (!symbol->name) // It goes by its address, as it would in no dump.
		*symbol =
			(struct symbol){ NULL, place.address, place.address + 1, SYMBOL_NAMELESS };
}

void jit_symbolize(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	if (!module->dump)
		symbolize_in_maps(module, offset, &symbolized->symbol);
	else if (is_pending_offset(offset))
		symbolize_pending(module, offset, symbolized);
	else
		symbolize_in_dump(module, offset, symbolized);
}

struct binary *jit_address_of(struct module *module, uint64_t offset, uint64_t *address)
{
	const struct jitdump *dump;
	*address = offset;
	if (!module->dump ||
	    (is_pending_offset(offset) && !pending_twin_of(module->dump, offset, address)))
		return NULL;
	struct jit_code *code = dump_file_code_at(module->dump, *address, &dump);
	return code ? jitdump_binary_of(dump, code) : NULL;
}

void jit_follow_files(const struct modules *modules)
{
	vec_for_each(each, &modules->jits) {
		struct jit *jit = *each;
		if (jit->is_finished || !jit_is_live(jit) || (!jit->is_map_found && !jit->dumps))
			continue;
		bool is_gone = !jit_process_lives(jit);
		if (jit->is_map_found)
			jit_read_map_on(jit);
		if (is_gone)
			jit_close_map(jit);
		for (struct jit_dump_file *file = jit->dumps; file; file = file->earlier)
			(is_gone ? dump_file_finish : dump_file_read_on)(file);
		jit->is_finished = is_gone;
	}
}

bool jit_name_is_final(const struct module *module, uint64_t offset)
{
	if (module->dump)
		return !is_pending_offset(offset) || module->jit->is_finished ||
		       pending_settle(module->dump, offset);
	return !module->jit || module->jit->is_finished;
}
