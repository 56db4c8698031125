#include "fuzz.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "model/budget.h"
#include "pt/budget.h"
#include "runtime/shared.h"
#include "source/segments/list.h"

static char input_path[32], *segment_folder, *segment_paths[2];

const char *fuzz_file(const uint8_t *data, size_t size)
{
	static int fd = -1;
	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(input_path, sizeof input_path, "/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, size) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return input_path;
}

static void remove_segments(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(segment_paths); i++)
		unlink(segment_paths[i]);
	rmdir(segment_folder);
}

const char *fuzz_segments(void)
{
	if (segment_folder)
		return segment_folder;
	segment_folder = memory_format("%s/segments-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!segment_folder || !mkdtemp(segment_folder))
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(segment_paths); i++) {
		struct segment segment = { .number = i, .start = 10 * i, .seconds = 10 };
		segment_paths[i] =
			memory_format("%s/%s", segment_folder, segment_name(segment).text);
		if (!segment_paths[i] || symlink(input_path, segment_paths[i]) != 0)
			abort();
	}
	atexit(remove_segments);
	return segment_folder;
}

FILE *fuzz_sink(void)
{
	static FILE *sink;
	return sink ? sink : (sink = fopen("/dev/null", "we"));
}

void fuzz_show(const char *string)
{
	fputs(string ? string : "", fuzz_sink());
}

bool fuzz_went_well(struct unspool_error *error)
{
	if (error && !*unspool_error_message(error))
		abort();
	unspool_error_free(error);
	return !error;
}

// The linker puts these in place of the real ones, so that a mapped file is a block on the heap,
// where the sanitizer sees a read past its end.
void *__wrap_mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset);
int __wrap_munmap(void *at, size_t size);
int __wrap_madvise(void *at, size_t size, int advice);

// And no file exists but the input. Reading this machine's kernel symbols would
// take most of the time, and make results depend on the machine.
int __wrap_stat64(const char *path, struct stat *status);
int __real_stat64(const char *path, struct stat *status);

int __wrap_stat64(const char *path, struct stat *status)
{
	if (same_string(path, input_path) || (segment_folder && starts_with(path, segment_folder)))
		return __real_stat64(path, status);
	errno = ENOENT;
	return -1;
}

// The sanitizers and the fuzzer's counters slow work down by up to this much. With budgets that
// are smaller in step, an input that takes too long has found work that no budget counts.
#define SLOWDOWN 64

typeof(budget_for_size) __wrap_budget_for_size, __real_budget_for_size;
typeof(trace_budget_of) __wrap_trace_budget_of, __real_trace_budget_of;

uint64_t __wrap_budget_for_size(enum budget_kind kind, uint64_t stored_size)
{
	uint64_t budget = __real_budget_for_size(kind, stored_size);
	return budget == UINT64_MAX ? budget : budget / SLOWDOWN;
}

struct trace_budget __wrap_trace_budget_of(const struct trace *trace, const struct text *out)
{
	struct trace_budget budget = __real_trace_budget_of(trace, out);
	budget.most_work /= SLOWDOWN;
	return budget;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

void *__wrap_mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *block = fd < 0 ? calloc(1, size) : malloc(size);
	if (block && fd >= 0 && pread(fd, block, size, offset) != (ssize_t)size)
		abort();
	return block ? block : MAP_FAILED;
}

int __wrap_munmap(void *at, size_t size)
{
	free(at);
	return 0;
}

int __wrap_madvise(void *at, size_t size, int advice)
{
	return 0;
}

void fuzz_end_process(struct runtime_process *process)
{
	process->runtime->detach(process);
	runtime_shared_free(process->shared);
	close(process->memory);
	name_table_free(&process->input->names);
	strings_free(&process->input->strings);
	free(process->input);
}
