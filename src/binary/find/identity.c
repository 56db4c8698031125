// Whether a file is the one that ran.
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/lines.h"
#include "binary/find/internal.h"

// An overlay may put the number of a layer in the rest.
#define INODE_BITS (UINT64_MAX >> 16)

// On an overlay, stat() may give another number than the kernel gives for a map. We have the file
// mapped, so we can ask the way that perf does.
static uint64_t inode_as_mapped(const struct elf *elf)
{
	CLEANUP(text_free) struct text maps = { 0 };
	if (file_read("/proc/self/maps", &maps) != 0)
		return 0;
	struct lines lines = lines_over(text_bytes(&maps));
	for (struct cursor line; lines_next(&lines, &line);) {
		if (take_hex(&line) != (uintptr_t)elf->file.bytes.at)
			continue;
		for (int field = 0; field < 4; field++) // end, access, offset, device
			take_word(&line);
		return take_decimal(&line);
	}
	return 0;
}

// File systems hand the number of a deleted file to the next new one, under a new generation.
static bool is_other_generation(const struct wanted_file *wanted, const struct elf *elf)
{
	CLEANUP(file_close) int fd = -1;
	unsigned generation[2] = { 0 }; // the request says long, but file systems write an int
	return wanted->generation && file_open_regular(elf->path, &fd) == 0 &&
	       ioctl(fd, FS_IOC_GETVERSION, generation) == 0 && generation[0] &&
	       generation[0] != wanted->generation;
}

// Devices are not compared: their numbers change between boots, and between stat() and the kernel.
static bool is_same_inode(const struct wanted_file *wanted, const struct elf *elf)
{
	return ((elf->file.inode & INODE_BITS) == (wanted->inode & INODE_BITS) ||
		inode_as_mapped(elf) == wanted->inode) &&
	       !is_other_generation(wanted, elf);
}

// A time in the future says only that some clock is wrong.
static bool is_after_mapping(const struct wanted_file *wanted, struct timespec when)
{
	uint64_t time = nanoseconds(when);
	return ((wanted->finished && time > wanted->finished) ||
		(wanted->mapped_by && time > wanted->mapped_by)) &&
	       time <= time_by(CLOCK_REALTIME);
}

static bool was_overwritten(const struct wanted_file *wanted, const struct elf *elf)
{
	struct stat status;
	return stat(elf->path, &status) == 0 && is_after_mapping(wanted, status.st_mtim);
}

// `cp -p` hides its write but for this time, which a rename or a chmod sets as well.
static bool may_be_overwritten(const struct wanted_file *wanted, const struct elf *elf)
{
	struct stat status;
	return stat(elf->path, &status) == 0 && is_after_mapping(wanted, status.st_ctim);
}

bool finder_was_written_since(const struct wanted_file *wanted, const struct elf *elf,
			      uint64_t time)
{
	struct stat status;
	return wanted->inode && wanted->is_from_this_machine && stat(elf->path, &status) == 0 &&
	       nanoseconds(status.st_mtim) > MAX(time, wanted->began) &&
	       nanoseconds(status.st_mtim) <= wanted->finished && is_same_inode(wanted, elf);
}

// Whether a loader would have ended the map there: where a segment of code ends, or where the whole
// file does, as in the first map that reserves its room.
static bool fits_map_with_pages(const struct wanted_file *wanted, const struct elf *elf,
				uint64_t page)
{
	uint64_t size = align_up(wanted->map_size, SMALLEST_PAGE), lowest = UINT64_MAX, highest = 0;
	vec_for_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD)
			continue;
		if ((segment->flags & PF_X || wanted->map_may_be_data) &&
		    wanted->map_offset + size ==
			    align_up(segment->offset + segment->file_size, page))
			return true;
		lowest = MIN(lowest, segment->address & ~(page - 1));
		highest = MAX(highest, align_up(segment->address + segment->memory_size, page));
	}
	return wanted->map_offset == elf->start && size == highest - lowest;
}

static bool fits_map(const struct wanted_file *wanted, const struct elf *elf)
{
	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4)
		if (fits_map_with_pages(wanted, elf, page))
			return true;
	return false;
}

enum likeness finder_judge_copy(const struct wanted_file *wanted, const struct elf *elf)
{
	if (wanted->build_id.size)
		return build_id_matches(&wanted->build_id, &elf->build_id) ? FILE_SAME
									   : FILE_DIFFERS;
	// Only a map with an inode is sure to be as the kernel made it.
	return wanted->inode && wanted->map_size && !fits_map(wanted, elf) ? FILE_DIFFERS
									   : FILE_UNCHECKED;
}

// A recording that was never finished does not name its machine.
static bool is_this_machine(const struct wanted_file *wanted, const struct elf *elf)
{
	return wanted->is_from_this_machine ||
	       (!wanted->is_from_elsewhere && wanted->device == elf->file.device);
}

enum likeness finder_judge_in_place(const struct wanted_file *wanted, const struct elf *elf)
{
	if (wanted->build_id.size || !wanted->inode || !is_this_machine(wanted, elf))
		return finder_judge_copy(wanted, elf);
	if (!is_same_inode(wanted, elf) || was_overwritten(wanted, elf))
		return FILE_DIFFERS;
	return may_be_overwritten(wanted, elf) && wanted->map_size && !fits_map(wanted, elf)
		       ? FILE_DIFFERS
		       : FILE_SAME;
}

static bool is_original(const struct wanted_file *wanted, const struct elf *elf)
{
	return wanted->inode && is_this_machine(wanted, elf) && is_same_inode(wanted, elf);
}

enum likeness finder_judge_under_root(const struct wanted_file *wanted, const struct elf *elf)
{
	return is_original(wanted, elf) ? finder_judge_in_place(wanted, elf)
					: finder_judge_copy(wanted, elf);
}

bool finder_is_unproven(const struct wanted_file *wanted, const struct elf *elf)
{
	return !wanted->build_id.size &&
	       (!is_original(wanted, elf) || may_be_overwritten(wanted, elf));
}

// A map has an inode or a build id. With both, the id is one that perf read from the path when the
// recording was over: in the process's container if that was still there, and else on the host.
enum id_source finder_source_of_id(const struct wanted_file *wanted, const struct elf *elf)
{
	struct stat status;
	if (!wanted->build_id.size || !wanted->inode || !wanted->device || !wanted->began ||
	    !wanted->is_from_this_machine || stat(elf->path, &status) != 0)
		return ID_OF_MAPPED_FILE;
	if (is_same_inode(wanted, elf))
		return wanted->mapped_by && finder_was_written_since(wanted, elf, wanted->mapped_by)
			       ? ID_OF_OTHER_FILE
			       : ID_OF_MAPPED_FILE;
	uint64_t span = wanted->finished - wanted->began;
	bool came_meanwhile = nanoseconds(status.st_mtim) - wanted->began <= span ||
			      nanoseconds(status.st_ctim) - wanted->began <= span;
	if (came_meanwhile && status.st_dev == wanted->device)
		return ID_OF_OTHER_FILE;
	if (nanoseconds(status.st_ctim) > wanted->finished) // it has been put back since
		return ID_OF_MAPPED_FILE;
	return wanted->map_size && !fits_map(wanted, elf) ? ID_OF_OTHER_FILE : ID_IN_DOUBT;
}
