#include "machine/module/held.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "binary/cpython.h"
#include "binary/elf/copy.h"
#include "os/proc.h"

#define MAX_COPY_BYTES (64 * MIB)
#define MAX_TOTAL_COPY_BYTES (128 * MIB)
// These many ticks pass before an unused binary goes. A copy waits until its frames have been named
// in the background, and the system's own files are likely to run again.
#define IDLE_TICKS_OF_COPY 2
#define IDLE_TICKS_OF_INSTALLED 25
// Building a binary's tables reads much of its file once, and each later look maps the pages around
// it too. So a file's pages are given back soon after it is loaded, and then again and again.
#define TICKS_OF_FIRST_READING 10
#define TICKS_OF_PAGES 30

// This stands for any version that was written over before we could read it.
#define LOST_VERSION 1

struct held_file {
	pthread_rwlock_t lock;	 // It is read-locked to look into the binary.
	struct binary *binary;	 // It is unloaded unless `is_loaded`.
	struct binary *previous; // An unwinder may still look at this one until the next tick.
	bool is_loaded, is_installed, is_leaving;
	bool is_torn; // It was written to while we copied it.
	uint64_t copied_bytes, loaded_at, last_used, version;
};

struct kept_frame {
	uint64_t offset;
	uint32_t module, flags;
	struct symbolized symbolized;
};

struct holdings {
	VEC(struct module *) loaded;
	uint64_t copied_bytes, tick;

	pthread_mutex_t lock; // It guards the rest.
	VEC(struct kept_frame) frames;
	struct table frame_table;
	struct strings strings;
};

static uint64_t version_of(const struct stat *status)
{
	return hash_mix(hash_u64(nanoseconds(status->st_mtim)), status->st_size);
}

uint64_t held_version_at(int fd, uint64_t time)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return 0;
	// In this order, a delay between the two readings errs towards trusting the file.
	uint64_t age = kernel_time_by(CLOCK_MONOTONIC) - time, now = time_by(CLOCK_REALTIME);
	uint64_t written = nanoseconds(status.st_mtim);
	return time && written > now - age && written <= now ? LOST_VERSION : version_of(&status);
}

static bool is_at_its_path(const struct module *module, const struct binary *binary,
			   struct stat *status)
{
	return stat(module->path, status) == 0 &&
	       elf_is_file(binary_elf(binary), &(struct mapped_file){ .device = status->st_dev,
								      .inode = status->st_ino });
}

// `cp` writes over a file in place. Package managers do not, so their files need no copy.
static bool is_installed(const struct module *module, const struct binary *binary)
{
	struct stat status;
	return (starts_with(module->path, "/usr/") || starts_with(module->path, "/lib")) &&
	       !starts_with(module->path, "/usr/local/") && is_at_its_path(module, binary, &status);
}

static bool add_held_file(struct module *module)
{
	struct modules *modules = module->modules;
	if (!modules->holdings && !(modules->holdings = NEW(struct holdings)))
		return false;
	if (!vec_reserve(&modules->holdings->loaded, 1))
		return false;
	if (!module->held)
		module->held = NEW(struct held_file);
	return module->held;
}

// What ran before the recording tends to stay, so it leaves half of the room to what comes later.
static uint64_t copy_file(struct holdings *holdings, struct elf *elf, int fd, const struct map *map)
{
	uint64_t room = MAX_TOTAL_COPY_BYTES / (map->was_there ? 2 : 1);
	room -= MIN(room, holdings->copied_bytes);
	uint64_t size = elf_copy_to_memory(elf, fd, MIN(room, MAX_COPY_BYTES),
					   cpython_may_be_at(map->path));
	holdings->copied_bytes += size;
	return size;
}

static void load(struct module *module, int32_t pid, const struct map *map)
{
	int fd = map->file;
	struct wanted_file wanted = { .path = module->path,
				      .build_id = module->identity.build_id,
				      .pid = pid,
				      .map_offset = map->offset };
	struct binary *binary = finder_open_held(module->modules->finder, fd, &wanted);
	if (!binary || !add_held_file(module)) {
		binary_free(binary);
		return;
	}
	struct holdings *holdings = module->modules->holdings;
	struct held_file *held = module->held;
	pthread_rwlock_wrlock(&held->lock);
	held->version = module->version ? module->version : held_version_at(fd, 0);
	held->is_installed = is_installed(module, binary);
	if (!held->is_installed)
		held->copied_bytes = copy_file(holdings, (struct elf *)binary_elf(binary), fd, map);
	held->is_torn = module->version && held_version_at(fd, 0) != module->version;
	held->previous = held->binary;
	held->binary = module->binary = binary;
	held->is_loaded = true;
	held->loaded_at = held->last_used = holdings->tick;
	module->found = FIND_OK;
	pthread_rwlock_unlock(&held->lock);
	holdings->loaded.at[holdings->loaded.count++] = module;
}

void held_take(struct module *module, int32_t pid, const struct map *map)
{
	if (module->version == LOST_VERSION) {
		if (once_begin(&module->binary_once)) {
			module->found = FIND_CHANGED;
			once_end(&module->binary_once);
		}
	} else if (module->held && module->held->is_loaded) {
		module->held->last_used = module->modules->holdings->tick;
	} else if (module->held) {
		load(module, pid, map);
	} else if (!module->is_sampled && once_begin(&module->binary_once)) {
		load(module, pid, map);
		if (module->held)
			once_end(&module->binary_once);
		else // The finder may yet find it elsewhere.
			pthread_mutex_unlock(&module->binary_once.lock);
	}
}

void held_forget_names(struct modules *modules)
{
	struct holdings *holdings = modules->holdings;
	if (!holdings)
		return;
	vec_free(&holdings->frames);
	table_free(&holdings->frame_table);
	strings_free(&holdings->strings);
	holdings->strings = (struct strings){ 0 };
}

void held_free_file(struct module *module)
{
	if (!module->held)
		return;
	module->modules->holdings->copied_bytes -= module->held->copied_bytes;
	binary_free(module->held->binary);
	binary_free(module->held->previous);
	free(module->held);
}

void held_drop_unkept(struct modules *modules)
{
	struct holdings *holdings = modules->holdings;
	if (!holdings)
		return;
	size_t kept = 0;
	vec_for_each(module, &holdings->loaded)
		if ((*module)->is_kept)
			holdings->loaded.at[kept++] = *module;
	holdings->loaded.count = kept;
}

// The pages of a copy would still take up memory, only no longer in our name.
static void drop_pages(const struct held_file *held)
{
	if (!held->copied_bytes)
		file_drop_pages(binary_elf(held->binary)->file.bytes);
}

void held_forget_idle_tables(struct modules *modules, uint64_t time)
{
	for (size_t i = 0; modules->holdings && i < modules->holdings->loaded.count; i++) {
		const struct module *module = modules->holdings->loaded.at[i];
		if (module->sampled_at < time)
			binary_forget_tables(module->binary);
	}
}

void held_free(struct modules *modules)
{
	struct holdings *holdings = modules->holdings;
	if (!holdings)
		return;
	vec_free(&holdings->loaded);
	held_forget_names(modules);
	free(holdings);
}

static uint64_t hash_of(const struct kept_frame *frame)
{
	return hash_mix(hash_pair(frame->module, frame->flags), frame->offset);
}

static void copy_symbolized(struct symbolized *to, const struct symbolized *from)
{
	struct source_frame *frames = to->frames;
	*to = *from;
	to->frames = frames;
	for (size_t i = 0; i < from->frame_count; i++)
		frames[i] = from->frames[i];
}

static bool recall(struct holdings *holdings, const struct kept_frame *wanted,
		   struct symbolized *symbolized)
{
	bool is_known = false;
	pthread_mutex_lock(&holdings->lock);
	table_for_each_match(index, &holdings->frame_table, hash_of(wanted)) {
		const struct kept_frame *frame = &holdings->frames.at[index];
		is_known = frame->module == wanted->module && frame->offset == wanted->offset &&
			   frame->flags == wanted->flags;
		if (is_known) {
			copy_symbolized(symbolized, &frame->symbolized);
			break;
		}
	}
	pthread_mutex_unlock(&holdings->lock);
	return is_known;
}

static void keep_string(struct holdings *holdings, const char **string)
{
	*string = *string ? strings_intern(&holdings->strings, *string) : NULL;
}

// Afterwards the strings of `symbolized` no longer lead into the binary.
static void keep(struct holdings *holdings, struct kept_frame *frame, struct symbolized *symbolized)
{
	pthread_mutex_lock(&holdings->lock);
	keep_string(holdings, &symbolized->symbol.name);
	keep_string(holdings, &symbolized->symbol.file);
	keep_string(holdings, &symbolized->decoded_name);
	for (size_t i = 0; i < symbolized->frame_count; i++) {
		keep_string(holdings, &symbolized->frames[i].name);
		keep_string(holdings, &symbolized->frames[i].linkage_name);
		keep_string(holdings, &symbolized->frames[i].file);
		keep_string(holdings, &symbolized->frames[i].definition.name);
		keep_string(holdings, &symbolized->frames[i].definition.file);
	}
	frame->symbolized.frames =
		symbolized->frame_count
			? arena_alloc(&holdings->strings.arena,
				      symbolized->frame_count * sizeof *symbolized->frames)
			: NULL;
	if (frame->symbolized.frames || !symbolized->frame_count) {
		copy_symbolized(&frame->symbolized, symbolized);
		(void)table_push(&holdings->frame_table, hash_of(frame), &holdings->frames, *frame);
	}
	pthread_mutex_unlock(&holdings->lock);
}

// A file that we had no room to copy shows the names of its successor once it is written over.
static bool is_intact(const struct module *module)
{
	const struct held_file *held = module->held;
	struct stat status;
	if (held->copied_bytes || !is_at_its_path(module, held->binary, &status) ||
	    version_of(&status) == held->version)
		return true;
	int failure;
	struct elf *now = elf_open(module->path, &failure);
	const struct build_id *id = &binary_elf(held->binary)->build_id;
	bool is_same_build = now && id->size && build_id_matches(id, &now->build_id);
	elf_close(now);
	if (!is_same_build)
		finder_note(module->modules->finder,
			    "%s was written over during the recording, so some of its frames have "
			    "no names",
			    module->path);
	return is_same_build;
}

void held_symbolize(struct module *module, uint64_t offset, unsigned flags,
		    struct symbolized *symbolized, frame_lookup *look_up)
{
	struct holdings *holdings = module->modules->holdings;
	struct kept_frame frame = { offset, module->id, flags };
	pthread_rwlock_rdlock(&module->held->lock);
	if (!recall(holdings, &frame, symbolized)) {
		*symbolized = (struct symbolized){ .frames = symbolized->frames };
		if (module->held->is_loaded && !module->held->is_torn && is_intact(module)) {
			look_up(module, offset, flags, symbolized);
			if (symbolized->symbol.name ||
			    !(flags & FRAME_CALLEE)) // Few calls have any.
				keep(holdings, &frame, symbolized);
		}
	}
	pthread_rwlock_unlock(&module->held->lock);
}

void held_prepare(struct module *module)
{
	pthread_rwlock_rdlock(&module->held->lock);
	if (module->held->is_loaded)
		binary_prepare(module->binary, module->modules->detail);
	pthread_rwlock_unlock(&module->held->lock);
}

static void mark_used(const struct space_node *node, uint64_t tick)
{
	for (; node; node = node->right) {
		if (node->mapping.module && node->mapping.module->held)
			node->mapping.module->held->last_used = tick;
		mark_used(node->left, tick);
	}
}

// A file that is mapped and not the system's own may be taking up a disk, so it goes at once.
static uint64_t idle_ticks_allowed(const struct module *module)
{
	const struct held_file *held = module->held;
	struct stat status;
	if (held->copied_bytes)
		return IDLE_TICKS_OF_COPY;
	return held->is_installed && is_at_its_path(module, held->binary, &status)
		       ? IDLE_TICKS_OF_INSTALLED
		       : 1;
}

bool held_find_unused(struct system *system)
{
	struct holdings *holdings = system->modules->holdings;
	if (!holdings)
		return false;
	uint64_t tick = ++holdings->tick;
	vec_for_each(thread, &system->threads) {
		if (!thread->process || thread->exit_number || thread->process->last_tick == tick)
			continue;
		thread->process->last_tick = tick;
		mark_used(thread->process->space.root, tick);
	}
	bool is_any_leaving = false;
	vec_for_each(module, &holdings->loaded) {
		struct held_file *held = (*module)->held;
		binary_free(held->previous);
		held->previous = NULL;
		if ((tick - held->loaded_at) % TICKS_OF_PAGES == TICKS_OF_FIRST_READING)
			drop_pages(held);
		held->is_leaving = held->last_used < tick &&
				   tick - held->last_used >= idle_ticks_allowed(*module);
		is_any_leaving |= held->is_leaving;
	}
	return is_any_leaving;
}

bool held_is_leaving(const struct module *module)
{
	return module->held && module->held->is_leaving;
}

void held_let_go(struct modules *modules)
{
	struct holdings *holdings = modules->holdings;
	size_t kept = 0;
	vec_for_each(module, &holdings->loaded) {
		struct held_file *held = (*module)->held;
		if (!held->is_leaving) {
			holdings->loaded.at[kept++] = *module;
			continue;
		}
		pthread_rwlock_wrlock(&held->lock);
		binary_unload(held->binary);
		holdings->copied_bytes -= held->copied_bytes;
		held->copied_bytes = 0;
		held->is_loaded = held->is_leaving = false;
		pthread_rwlock_unlock(&held->lock);
	}
	holdings->loaded.count = kept;
}
