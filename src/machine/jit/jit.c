#include "machine/jit/jit.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "binary/jit/dump.h"
#include "machine/kernel/kernel.h"
#include "os/proc.h"

// How far a time can be off that was carried from one clock to another by their readings when the
// dump was opened: by the moments between those readings, and by drift.
#define CLOCK_SLACK (NS_PER_SECOND / 20)
// A runtime maps its dump as it opens it. Times of the two that are further apart than this are not
// by the same clock.
#define LONGEST_OPENING NS_PER_SECOND

struct jit_dump_part {
	struct jit_dump_part *earlier;
	struct mapped_file file;
	struct jitdump dump;
};

struct jit_dump_file {
	struct jit_dump_file *earlier; // of the same process
	struct module *module;
	uint64_t announced; // 0 if that was before the recording

	struct once once;
	char *path; // NULL if it was not found
	bool knows_clock_offset;
	int64_t clock_offset; // The process's clock is this far ahead of the kernel's.
	pthread_mutex_t lock;
	_Atomic(struct jit_dump_part *) part; // the one read last
	_Atomic uint64_t read_at;	      // by CLOCK_MONOTONIC
	atomic_bool is_contested;
};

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
	jit = ARENA_NEW(&modules->strings.arena, struct jit);
	if (!jit ||
	    table_push(&modules->jit_table, hash_of(kernel, pid), &modules->jits, jit) == NONE)
		return NULL;
	jit->kernel = kernel;
	jit->pid = pid;
	return jit;
}

void jit_note_start(struct jit *jit, uint64_t time)
{
	if (jit && !jit->is_dated) {
		jit->started = time;
		jit->is_dated = true;
	}
}

void jit_free(struct jit *jit)
{
	jit_free_map(jit);
	for (struct jit_dump_file *file = jit->dumps; file; file = file->earlier) {
		for (struct jit_dump_part *part = file->part, *earlier; part; part = earlier) {
			earlier = part->earlier;
			jitdump_free(&part->dump);
			file_unmap(&part->file);
			free(part);
		}
		free(file->path);
	}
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
	module->dump = ARENA_NEW(&module->modules->strings.arena, struct jit_dump_file);
	if (!module->dump)
		return false;
	module->dump->earlier = module->jit->dumps;
	module->dump->module = module;
	module->dump->announced = time;
	module->jit->dumps = module->dump;
	return true;
}

// Reads what there is after the parts that we have.
static void read_part(struct jit_dump_file *file)
{
	struct jit_dump_part *earlier = file->part;
	struct stat status;
	if (stat(file->path, &status) != 0 ||
	    (earlier &&
	     (earlier->dump.damage || (size_t)status.st_size <= earlier->file.bytes.size)))
		return;
	struct finder *finder = file->module->modules->finder;
	struct jit_dump_part *part = NEW(struct jit_dump_part);
	int failure = part ? file_map(file->path, &part->file) : 0;
	if (failure)
		finder_note(finder, "%s: %s", file->path, strerror(failure));
	if (!part || failure) {
		free(part);
		return;
	}
	part->earlier = earlier;
	jitdump_parse(&part->dump, part->file.bytes, earlier ? &earlier->dump : NULL);
	part->dump.recorded_arch = file->module->kernel->origin->arch;
	if (part->dump.damage)
		finder_note(finder, "%s: at offset %" PRIu64 ": %s", file->path, part->dump.end,
			    part->dump.damage);
	file->part = part;
}

// The last part, with all that had been written by `time` if the recording is still going on.
static const struct jit_dump_part *parts_of(struct jit_dump_file *file, uint64_t time)
{
	struct module *module = file->module;
	if (once_begin(&file->once)) {
		file->read_at = kernel_time_by(CLOCK_MONOTONIC);
		file->knows_clock_offset = jit_clock_offset(module->jit, &file->clock_offset);
		file->path = jit_locate_dump(module->jit, module->path);
		if (file->path)
			read_part(file);
		else
			finder_note(module->modules->finder,
				    "%s is gone, so it names no code; --search DIR finds a copy",
				    module->path);
		once_end(&file->once);
	}
	if (!module->kernel->origin->finished && file->path && time > file->read_at) {
		pthread_mutex_lock(&file->lock);
		uint64_t now = kernel_time_by(CLOCK_MONOTONIC);
		read_part(file);
		file->read_at = now;
		pthread_mutex_unlock(&file->lock);
	}
	return file->part;
}

static uint64_t cycles_at(const struct cycle_scale *scale, uint64_t time)
{
	return ((unsigned __int128)(time - scale->zero) << scale->shift) / scale->multiplier;
}

// A process that is gone may have been in a time namespace, which only its dump can show.
static bool seems_shifted(const struct jit_dump_file *file, const struct jitdump *dump)
{
	return !file->knows_clock_offset && file->announced && dump->opened &&
	       MAX(file->announced, dump->opened) - MIN(file->announced, dump->opened) >
		       LONGEST_OPENING;
}

// Sets the span of the dump's clock that the recording's `time` is in.
static void convert_time(const struct jit_dump_file *file, const struct jitdump *dump,
			 uint64_t time, struct jit_search *search)
{
	const struct origin *origin = file->module->kernel->origin;
	search->earliest = 0;
	search->latest = UINT64_MAX;
	if (!time)
		return;
	if (dump->counts_cycles) {
		if (origin->cycles.multiplier && origin->has_own_clock)
			search->earliest = search->latest = cycles_at(&origin->cycles, time);
	} else if (!origin->has_own_clock && !seems_shifted(file, dump)) {
		search->earliest = search->latest = time + file->clock_offset;
	} else if (file->announced && dump->opened && time >= file->announced) {
		uint64_t elapsed = time - file->announced;
		uint64_t slack = CLOCK_SLACK + elapsed / CLOCK_DRIFT_DIVISOR;
		search->earliest = dump->opened + elapsed - MIN(slack, dump->opened + elapsed);
		search->latest = dump->opened + elapsed + slack;
	}
}

static bool find_in_dump(struct jit_dump_file *file, uint64_t address, uint64_t time,
			 struct mapping *found)
{
	const struct jit_dump_part *part = parts_of(file, time);
	struct jit_search search = { address };
	if (part)
		convert_time(file, &part->dump, time, &search);
	for (; part && !search.is_settled; part = part->earlier)
		jitdump_search(&part->dump, &search);
	if (search.is_contested && search.earliest != search.latest &&
	    !atomic_exchange(&file->is_contested, true))
		finder_note(file->module->modules->finder,
			    "%s and the recording go by different clocks, so code whose address "
			    "was reused at about the time has no name%s",
			    file->module->path,
			    file->module->kernel->origin->has_own_clock
				    ? "; record with perf record -k mono"
				    : "");
	struct jit_placement code = search.found;
	*found = (struct mapping){ code.address, code.address + code.size, code.offset,
				   file->module };
	return code.size && !search.is_contested;
}

bool jit_mapping_at(struct module *module, uint64_t address, uint64_t time, struct mapping *found)
{
	for (; module; module = module->inherited)
		for (struct jit_dump_file *file = module->jit->dumps; file; file = file->earlier)
			if ((!time || file->announced <= time) &&
			    find_in_dump(file, address, time, found))
				return true;
	return false;
}

void jit_prepare(struct module *module)
{
	if (module->jit && !module->dump)
		jit_read_map(module->jit);
}

static struct jit_code *code_at(const struct module *module, uint64_t offset,
				const struct jitdump **dump)
{
	for (const struct jit_dump_part *part = module->dump->part; part; part = part->earlier) {
		struct jit_code *code = jitdump_code_at(*dump = &part->dump, offset);
		if (code)
			return code;
	}
	return NULL;
}

static void symbolize_in_dump(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	const struct jitdump *dump;
	struct jit_code *code = code_at(module, offset, &dump);
	if (!code)
		return;
	symbolized->symbol = (struct symbol){ jitdump_name_of(dump, code), code->offset,
					      code->offset + code->size };
	symbolized->frame_count = module->modules->detail & DETAIL_LINES &&
				  jitdump_line_at(dump, code, offset, symbolized->frames);
}

void jit_symbolize(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	if (module->dump)
		return symbolize_in_dump(module, offset, symbolized);
	while (module && module->jit && !jit_find_in_map(module->jit, offset, &symbolized->symbol))
		module = module->inherited;
}

struct binary *jit_address_of(struct module *module, uint64_t offset, uint64_t *address)
{
	const struct jitdump *dump;
	struct jit_code *code = module->dump ? code_at(module, offset, &dump) : NULL;
	*address = offset;
	return code ? jitdump_binary_of(dump, code) : NULL;
}
