// A process's perf map, which is read in parts as it grows.
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "binary/jit/perf_map.h"
#include "machine/jit/internal.h"

#define TAIL_SIZE 256

struct jit_map_part {
	struct jit_map_part *earlier;
	struct perf_map map;
	atomic_bool is_contested;
};

struct jit_map_file {
	char *path;
	int fd; // It is held while the process lives, since the path may go with that. Else it is
		// -1.
	bool is_followed;	// Its process lived when it was opened.
	bool is_given, is_cut;	// It is cut at its limit.
	uint64_t size, written; // These are as they were when it was last looked at.
	// Its lines have been read up to `end`, and the last of their bytes were these.
	uint64_t end;
	size_t tail_size;
	char tail[TAIL_SIZE];
};

// The file is copied, since its runtime may truncate it while we look.
static void read_range(int fd, uint64_t start, size_t size, struct text *text)
{
	*text = (struct text){ .at = memory_alloc(size + 1), .capacity = size + 1 };
	for (ssize_t got = 1; text->at && text->size < size && got > 0; text->size += MAX(got, 0))
		got = pread(fd, text->at + text->size, size - text->size,
			    (off_t)(start + text->size));
}

// The JVM writes its map anew each time that it is asked to.
static bool was_rewritten(const struct jit_map_file *file)
{
	char tail[TAIL_SIZE];
	return pread(file->fd, tail, file->tail_size, (off_t)(file->end - file->tail_size)) !=
		       (ssize_t)file->tail_size ||
	       memcmp(tail, file->tail, file->tail_size) != 0;
}

static void close_file(struct jit_map_file *file)
{
	file_close(&file->fd);
	file->fd = -1;
}

static bool open_file(struct jit *jit)
{
	bool is_given;
	int fd;
	AUTO_FREE char *path = jit_locate_map(jit, &is_given);
	if (!path || file_open_regular(path, &fd) != 0)
		return false;
	if (jit->map_file) {
		close_file(jit->map_file);
	} else if (!(jit->map_file = NEW(struct jit_map_file))) {
		close(fd);
		return false;
	}
	struct jit_map_file *file = jit->map_file;
	free(file->path);
	file->path = path;
	path = NULL;
	file->fd = fd;
	file->is_given = is_given;
	file->is_followed = jit_may_hold_files(jit) && jit_process_lives(jit);
	jit->is_map_found = true;
	return true;
}

static bool has_changed(const struct jit_map_file *file, const struct stat *status)
{
	return file->size != (uint64_t)status->st_size ||
	       file->written != nanoseconds(status->st_mtim);
}

// False if there is no map, or it is as it was.
static bool has_news(struct jit *jit, struct stat *status)
{
	struct jit_map_file *file = jit->map_file;
	if (file && file->fd < 0 && stat(file->path, status) == 0 && !has_changed(file, status))
		return false;
	bool is_held = file && file->fd >= 0 && fstat(file->fd, status) == 0;
	// One that was deleted may have a successor.
	if ((!is_held || !status->st_nlink) && open_file(jit))
		is_held = fstat(jit->map_file->fd, status) == 0;
	if (!is_held)
		return false;
	file = jit->map_file;
	bool is_changed = has_changed(file, status);
	file->size = status->st_size;
	file->written = nanoseconds(status->st_mtim);
	return is_changed && file->size && !file->is_cut;
}

static void read_new_lines(struct jit *jit, struct text *text)
{
	struct finder *finder = jit->kernel->modules->finder;
	struct stat status;
	if (!has_news(jit, &status))
		return;
	struct jit_map_file *file = jit->map_file;
	const char *fault = jit_fault_of_map(jit, &status, file->is_given);
	if (fault)
		return finder_note(finder, "%s %s, so it is not used", file->path, fault);
	if (file->size < file->end || was_rewritten(file))
		file->end = file->tail_size = 0;
	file->is_cut = file->size > LIMIT_TEXT_FILE_SIZE;
	if (file->is_cut)
		finder_note_long_text(finder, file->path, "the rest of it");
	read_range(file->fd, file->end, MIN(file->size, LIMIT_TEXT_FILE_SIZE) - file->end, text);
	if (text->size && (jit_is_live(jit) || file->is_cut)) { // The last line may not be whole.
		const char *last = memrchr(text->at, '\n', text->size);
		text->size = last ? last + 1 - text->at : 0;
	}
	if (!text->size)
		return;
	file->end += text->size;
	file->tail_size = MIN(text->size, TAIL_SIZE);
	memcpy(file->tail, text->at + text->size - file->tail_size, file->tail_size);
}

// Reads what there is after the parts that we have.
static void read_part(struct jit *jit)
{
	CLEANUP(text_free) struct text text = { 0 };
	read_new_lines(jit, &text);
	if (jit->map_file && !jit->map_file->is_followed)
		close_file(jit->map_file);
	struct jit_map_part *part = text.size ? NEW(struct jit_map_part) : NULL;
	if (!part)
		return;
	part->earlier = jit->map;
	perf_map_parse(&part->map, &text);
	if (part->map.bad_lines && !part->earlier)
		finder_note(jit->kernel->modules->finder,
			    "%s:%zu: is not of the form START SIZE NAME; %zu such line%s left out",
			    jit->map_file->path, part->map.first_bad_line, part->map.bad_lines,
			    part->map.bad_lines == 1 ? " is" : "s are");
	jit->map = part;
}

void jit_read_map(struct jit *jit)
{
	if (once_begin(&jit->map_once)) {
		read_part(jit);
		once_end(&jit->map_once);
	}
}

void jit_read_map_on(struct jit *jit)
{
	jit_read_map(jit);
	if (!jit_is_live(jit))
		return;
	pthread_mutex_lock(&jit->map_lock);
	read_part(jit);
	pthread_mutex_unlock(&jit->map_lock);
}

void jit_close_map(struct jit *jit)
{
	if (!jit->is_map_found)
		return;
	pthread_mutex_lock(&jit->map_lock);
	close_file(jit->map_file);
	pthread_mutex_unlock(&jit->map_lock);
}

static bool find_last_line(struct jit *jit, uint64_t address, struct symbol *symbol)
{
	bool is_contested = false;
	for (struct jit_map_part *part = jit->map; part; part = part->earlier)
		if (perf_map_find(&part->map, address, symbol, &is_contested))
			return true;
	return false;
}

bool jit_find_in_map(struct jit *jit, uint64_t address, struct symbol *symbol)
{
	jit_read_map(jit);
	if (find_last_line(jit, address, symbol))
		return true;
	jit_read_map_on(jit);
	return jit_is_live(jit) && find_last_line(jit, address, symbol);
}

// A map has no times. When a line reaches the file tells little, since its writer may buffer it.
bool jit_name_in_map(struct jit *jit, uint64_t address, struct symbol *symbol)
{
	jit_read_map_on(jit);
	struct jit_map_part *last = jit->map;
	struct symbol named = { 0 }, line;
	bool is_contested = false;
	for (struct jit_map_part *part = last; part && !is_contested; part = part->earlier) {
		if (!perf_map_find(&part->map, address, &line, &is_contested))
			continue;
		named = named.name ? named : line;
		is_contested |= !same_string(named.name, line.name);
	}
	if (is_contested && !atomic_exchange(&last->is_contested, true))
		finder_note(jit->kernel->modules->finder,
			    "perf-%" PRId32 ".map has several names for some sampled code, which "
			    "therefore gets none; a jitdump has times to tell by",
			    jit->pid);
	if (!is_contested)
		*symbol = named;
	return named.name;
}

void jit_free_map(struct jit *jit)
{
	for (struct jit_map_part *part = jit->map, *earlier; part; part = earlier) {
		earlier = part->earlier;
		perf_map_free(&part->map);
		free(part);
	}
	if (!jit->map_file)
		return;
	close_file(jit->map_file);
	free(jit->map_file->path);
	free(jit->map_file);
}
