// Telling what a file is without opening it as a recording.
#include <elf.h>
#include <fnmatch.h>
#include <limits.h>
#include <unspool/unspool.h>

#include "base/file.h"
#include "source/formats.h"

#define HEAD_SIZE (8 * KIB)
#define PT_SYNC_POINT "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"

static enum unspool_file_kind kind_of_head(struct bytes head)
{
	static const struct {
		const struct input_format *format;
		enum unspool_file_kind kind;
	} kinds[] = {
		{ &packed_format, UNSPOOL_FILE_PACKED }, // a kind of perf.data, so it goes first
		{ &perf_format, UNSPOOL_FILE_PERF },
		{ &sysprof_format, UNSPOOL_FILE_SYSPROF },
		{ &pmclog_format, UNSPOOL_FILE_HWPMC },
	};
	if (bytes_start_with(head, ELFMAG, SELFMAG))
		return UNSPOOL_FILE_ELF;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].format->recognises(head))
			return kinds[i].kind;
	// A trace from a ring buffer starts anywhere.
	return memmem(head.at, head.size, PT_SYNC_POINT, strlen(PT_SYNC_POINT))
		       ? UNSPOOL_FILE_INTEL_PT
		       : UNSPOOL_FILE_OTHER;
}

static enum unspool_file_kind kind_of_contents(const char *path)
{
	CLEANUP(stream_close) struct stream stream = { 0 };
	int fd;
	if (file_open_regular(path, &fd))
		return UNSPOOL_FILE_OTHER;
	stream_open_descriptor(&stream, path, fd);
	stream_expand(&stream, NULL, NULL);
	struct bytes head = stream_peek(&stream, HEAD_SIZE);
	head.size = MIN(head.size, HEAD_SIZE);
	return head.size ? kind_of_head(head) : UNSPOOL_FILE_OTHER;
}

// The files that `perf record --threads` and `--kcore` put beside "data" have no magic number.
static bool is_in_perf_folder(const char *path)
{
	char whole[PATH_MAX], header[PATH_MAX + sizeof "/../data"];
	if (!realpath(path, whole))
		return false;
	char *name = strrchr(whole, '/');
	*name++ = '\0';
	bool is_kernel_copy = starts_with(base_name(whole), "kcore_dir");
	snprintf(header, sizeof header, "%s/%sdata", whole, is_kernel_copy ? "../" : "");
	return (is_kernel_copy || fnmatch("data.+([0-9])", name, FNM_EXTMATCH) == 0) &&
	       kind_of_contents(header) == UNSPOOL_FILE_PERF;
}

enum unspool_file_kind unspool_file_kind_of(const char *path)
{
	enum unspool_file_kind kind = kind_of_contents(path);
	if (!kind && is_in_perf_folder(path))
		kind = UNSPOOL_FILE_PERF;
	memory_take_failure(); // it is no concern of the next call
	return kind;
}
