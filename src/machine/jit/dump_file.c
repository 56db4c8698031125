// A process's jitdump, which is read in parts as it grows, and searched by the recording's time.
#include <inttypes.h>

#include "machine/jit/internal.h"
#include "os/proc.h"
#include "os/process_memory.h"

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

static void free_part(struct jit_dump_part *part)
{
	jitdump_free(&part->dump);
	file_unmap(&part->file);
	free(part);
}

void dump_file_free(struct jit_dump_file *file)
{
	for (struct jit_dump_part *part = file->part, *earlier; part; part = earlier) {
		earlier = part->earlier;
		free_part(part);
	}
	free(file->path);
	file_close(&file->fd);
	vec_free(&file->pending);
	table_free(&file->pending_table);
}

// In a container each run has the same number, and writes over the last one's dump.
static bool is_of_later_run(const struct kernel *kernel, const struct jitdump *dump)
{
	uint64_t finished = kernel->origin->finished;
	return finished && dump->unix_time > finished + LONGEST_OPENING &&
	       kernel_is_on_this_machine(kernel);
}

// Reads what there is after the parts that we have.
static void read_part(struct jit_dump_file *file)
{
	struct jit_dump_part *earlier = file->part;
	struct stat status;
	if (file->fd < 0 || fstat(file->fd, &status) != 0 ||
	    (earlier &&
	     (earlier->dump.damage || (size_t)status.st_size <= earlier->file.bytes.size)))
		return;
	struct finder *finder = file->module->modules->finder;
	struct jit_dump_part *part = NEW(struct jit_dump_part);
	int failure = part ? file_map_descriptor(file->fd, &part->file) : 0;
	if (failure)
		finder_note(finder, "%s: %s", file->path, strerror(failure));
	if (!part || failure) {
		free(part);
		return;
	}
	part->earlier = earlier;
	jitdump_parse(&part->dump, part->file.bytes, earlier ? &earlier->dump : NULL);
	part->dump.recorded_arch = file->module->kernel->origin->arch;
	if (is_of_later_run(file->module->kernel, &part->dump)) {
		finder_note(finder, "%s was begun after the recording, so it is not used",
			    file->path);
		return free_part(part);
	}
	if (part->dump.damage)
		finder_note(finder, "%s: at offset %" PRIu64 ": %s", file->path, part->dump.end,
			    part->dump.damage);
	file->part = part;
}

static void close_file(struct jit_dump_file *file)
{
	file_close(&file->fd);
	file->fd = -1;
}

// The path may have led through a process that is gone by now.
static void open_file(struct jit_dump_file *file)
{
	int failure = file_open_regular(file->path, &file->fd);
	if (failure && !file->part)
		finder_note(file->module->modules->finder, "%s: %s", file->path, strerror(failure));
	AUTO_FREE char *path =
		failure ? jit_locate_dump(file->module->jit, file->module->path) : NULL;
	if (path && file_open_regular(path, &file->fd) != 0)
		file->fd = -1;
}

static void open_and_read(struct jit_dump_file *file, bool is_open)
{
	if (file->fd < 0)
		open_file(file);
	read_part(file);
	if (!is_open || !jit_may_hold_files(file->module->jit))
		close_file(file);
}

// A process that is gone before we read has written all that it ever will.
static void read_as_of_now(struct jit_dump_file *file)
{
	const struct jit *jit = file->module->jit;
	uint64_t now = kernel_time_by(CLOCK_MONOTONIC);
	bool is_open = jit_is_live(jit) && jit_process_lives(jit);
	open_and_read(file, is_open);
	file->is_open = is_open;
	file->read_at = now;
}

static void open_once(struct jit_dump_file *file)
{
	if (!once_begin(&file->once))
		return;
	struct module *module = file->module;
	file->knows_clock_offset =
		jit_process_lives(module->jit) &&
		proc_clock_offset(module->jit->pid, CLOCK_MONOTONIC, &file->clock_offset);
	file->path = jit_locate_dump(module->jit, module->path);
	if (file->path)
		read_as_of_now(file);
	else
		finder_note(module->modules->finder,
			    "%s is gone, so it names no code; --search DIR finds a copy",
			    module->path);
	once_end(&file->once);
}

void dump_file_read_on(struct jit_dump_file *file)
{
	if (!once_is_done(&file->once) || !file->path)
		return;
	pthread_mutex_lock(&file->lock);
	if (file->is_open)
		open_and_read(file, true);
	pthread_mutex_unlock(&file->lock);
}

void dump_file_finish(struct jit_dump_file *file)
{
	if (!once_is_done(&file->once))
		return;
	pthread_mutex_lock(&file->lock);
	read_part(file);
	close_file(file);
	file->is_open = false;
	pthread_mutex_unlock(&file->lock);
}

// Reads all that had been written by `time`, if the recording is still going on.
static void read_up_to(struct jit_dump_file *file, uint64_t time)
{
	open_once(file);
	if (!jit_is_live(file->module->jit) || !file->path || time <= file->read_at)
		return;
	pthread_mutex_lock(&file->lock);
	read_as_of_now(file);
	pthread_mutex_unlock(&file->lock);
}

const struct jitdump *dump_file_latest(const struct jit_dump_file *file)
{
	const struct jit_dump_part *part = file->part;
	return part ? &part->dump : NULL;
}

static uint64_t cycles_at(const struct cycle_scale *scale, uint64_t time)
{
	return ((unsigned __int128)(time - scale->zero) << scale->shift) / scale->multiplier;
}

// A process that is gone may have been in a time namespace, which only its dump can show. An
// offset of under a second does not show, and is not corrected.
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

void dump_file_search(const struct jit_dump_file *file, struct jit_search *search)
{
	for (const struct jit_dump_part *part = file->part; part && !search->is_settled;
	     part = part->earlier)
		jitdump_search(&part->dump, search);
}

struct jit_search dump_file_search_at(struct jit_dump_file *file, uint64_t address, uint64_t time)
{
	read_up_to(file, time);
	struct jit_search search = { address, 0, UINT64_MAX };
	bool is_open = file->is_open;
	const struct jitdump *dump = dump_file_latest(file);
	if (dump)
		convert_time(file, dump, time, &search);
	search.may_be_behind = is_open && dump && !dump->damage && search.latest != UINT64_MAX &&
			       search.latest > dump->last_time;
	dump_file_search(file, &search);
	return search;
}

static bool process_has_code(const struct jit *jit, uint64_t address, struct bytes code)
{
	CLEANUP(file_close) int memory = -1;
	if (!jit_process_lives(jit) || process_memory_open(jit->pid, &memory) != 0)
		return false;
	uint8_t bytes[4 * KIB];
	for (size_t done = 0, size; done < code.size; done += size) {
		size = MIN(sizeof bytes, code.size - done);
		if (!process_memory_read(memory, address + done, bytes, size) ||
		    memcmp(bytes, code.at + done, size) != 0)
			return false;
	}
	return true;
}

// Samples are read a while after they are taken, so one look at the process serves for many.
bool dump_file_still_has(const struct jit_dump_file *file, const struct jit_search *search)
{
	const struct jitdump *dump;
	const struct jit *jit = file->module->jit;
	struct jit_code *code = dump_file_code_at(file, search->found.offset, &dump);
	if (!code || !code->bytes_at || code->is_out_of_sight || code->seen_at >= search->latest)
		return code && code->seen_at >= search->latest;
	uint64_t now = jit_is_live(jit) ? kernel_time_by(CLOCK_MONOTONIC) + file->clock_offset
					: UINT64_MAX;
	if (process_has_code(jit, search->found.address,
			     bytes_slice(dump->file, code->bytes_at, code->size)))
		code->seen_at = now;
	else
		code->is_out_of_sight = true;
	return code->seen_at >= search->latest;
}

// The runtime was killed, or still runs, and the end of its buffer is not in the file.
static bool may_be_replaced(const struct jit_dump_file *file, const struct jit_search *search)
{
	const struct jitdump *dump = dump_file_latest(file);
	if (!search->found.size || !jitdump_is_cut(dump) || search->latest <= dump->last_time)
		return false;
	const struct jit_code *code = dump_file_code_at(file, search->found.offset, &dump);
	return !(code && jitdump_is_permanent(dump, code)) && !dump_file_still_has(file, search);
}

void dump_file_judge(struct jit_dump_file *file, uint64_t time, struct jit_search *search)
{
	const struct module *module = file->module;
	if (search->is_contested && time && search->earliest != search->latest &&
	    !atomic_exchange(&file->has_noted_clocks, true))
		finder_note(module->modules->finder,
			    "%s and the recording go by different clocks, so code whose address "
			    "was reused at about the time has no name%s",
			    module->path,
			    module->kernel->origin->has_own_clock
				    ? "; record with perf record -k mono"
				    : "");
	if (!search->is_contested && may_be_replaced(file, search)) {
		search->is_contested = true;
		if (!atomic_exchange(&file->has_noted_cut, true))
			finder_note(
				module->modules->finder,
				"%s lacks its last records, so code that they may have replaced "
				"has no name; a runtime writes them when it exits normally",
				module->path);
	}
	if (search->is_contested)
		search->found.size = 0;
}

struct jit_code *dump_file_code_at(const struct jit_dump_file *file, uint64_t offset,
				   const struct jitdump **dump)
{
	for (const struct jit_dump_part *part = file->part; part; part = part->earlier) {
		struct jit_code *code = jitdump_code_at(*dump = &part->dump, offset);
		if (code)
			return code;
	}
	return NULL;
}
