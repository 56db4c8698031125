// A process's perf map.
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "binary/jit/perf_map.h"
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"

struct jit_map_part {
	struct jit_map_part *earlier;
	struct perf_map map;
	uint64_t end; // in the file
	atomic_bool is_contested;
};

static bool is_growing(const struct jit *jit)
{
	return !jit->kernel->origin->finished;
}

// Runtimes leave their maps behind, and numbers get used again. No copy has an early time of
// change.
static bool is_left_over(const struct jit *jit, const struct stat *status)
{
	uint64_t changed = MAX(nanoseconds(status->st_mtim), nanoseconds(status->st_ctim));
	return changed < kernel_moment_before(jit->kernel, jit->started);
}

// The file is copied, since its runtime may truncate it while we look.
static void read_range(int fd, uint64_t start, size_t size, struct text *text)
{
	*text = (struct text){ .at = memory_alloc(size + 1), .capacity = size + 1 };
	for (ssize_t got = 1; text->at && text->size < size && got > 0; text->size += MAX(got, 0))
		got = pread(fd, text->at + text->size, size - text->size,
			    (off_t)(start + text->size));
}

static void read_lines_from(struct jit *jit, const char *path, uint64_t start, struct text *text)
{
	struct finder *finder = jit->kernel->modules->finder;
	CLEANUP(file_close) int fd = -1;
	struct stat status;
	if (file_open_regular(path, &fd) != 0 || fstat(fd, &status) != 0 ||
	    (uint64_t)status.st_size <= start)
		return;
	if (is_left_over(jit, &status))
		return finder_note(finder,
				   "%s is older than the process that had that number in the "
				   "recording, so it is not used",
				   path);
	jit->is_map_cut = (uint64_t)status.st_size > LIMIT_TEXT_FILE_SIZE;
	if (jit->is_map_cut)
		finder_note_long_text(finder, path, "the rest of it");
	read_range(fd, start, MIN((uint64_t)status.st_size, LIMIT_TEXT_FILE_SIZE) - start, text);
	if (text->size && (is_growing(jit) || jit->is_map_cut)) { // the last line may not be whole
		const char *last = memrchr(text->at, '\n', text->size);
		text->size = last ? last + 1 - text->at : 0;
	}
}

// Reads what there is after the parts that we have.
static void read_part(struct jit *jit)
{
	AUTO_FREE char *path = jit->is_map_cut ? NULL : jit_locate_map(jit);
	CLEANUP(text_free) struct text text = { 0 };
	struct jit_map_part *earlier = jit->map;
	uint64_t start = earlier ? earlier->end : 0;
	if (path)
		read_lines_from(jit, path, start, &text);
	struct jit_map_part *part = text.size ? NEW(struct jit_map_part) : NULL;
	if (!part)
		return;
	part->earlier = earlier;
	part->end = start + text.size;
	perf_map_parse(&part->map, &text);
	if (part->map.bad_lines && !earlier)
		finder_note(jit->kernel->modules->finder,
			    "%s:%zu: is not of the form START SIZE NAME; %zu such line%s left out",
			    path, part->map.first_bad_line, part->map.bad_lines,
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

static bool find_in_parts(struct jit *jit, uint64_t address, struct symbol *symbol)
{
	for (struct jit_map_part *part = jit->map; part; part = part->earlier) {
		bool is_contested = false;
		if (!perf_map_find(&part->map, address, symbol, &is_contested))
			continue;
		if (is_contested && !atomic_exchange(&part->is_contested, true))
			finder_note(jit->kernel->modules->finder,
				    "perf-%" PRId32 ".map has several names for some sampled code, "
				    "and the last may not be the one that ran; a jitdump has times "
				    "to tell by",
				    jit->pid);
		return true;
	}
	return false;
}

bool jit_find_in_map(struct jit *jit, uint64_t address, struct symbol *symbol)
{
	jit_read_map(jit);
	if (find_in_parts(jit, address, symbol))
		return true;
	if (!is_growing(jit))
		return false;
	pthread_mutex_lock(&jit->map_lock);
	read_part(jit);
	pthread_mutex_unlock(&jit->map_lock);
	return find_in_parts(jit, address, symbol);
}

void jit_free_map(struct jit *jit)
{
	for (struct jit_map_part *part = jit->map, *earlier; part; part = earlier) {
		earlier = part->earlier;
		perf_map_free(&part->map);
		free(part);
	}
}
