// Holds the library to its conventions, as a program of another release would.
// usage: library_calls RECORDING
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <unspool/unspool.h>

#define UNKNOWN_FLAG (UINT64_C(1) << 40)
#define WITH_UNKNOWN_FLAG(type) (&(struct type){ sizeof(struct type), UNKNOWN_FLAG })

static int code_of(struct unspool_error *error)
{
	int code = error ? (int)unspool_error_code(error) : 0;
	assert(!error || *unspool_error_message(error));
	unspool_error_free(error);
	return code;
}

#define REFUSED(call) assert(code_of(call) == UNSPOOL_ERROR_UNSUPPORTED)

static void try_unknown_flags(const char *path)
{
	struct unspool_recording *recording, *none;
	struct unspool_symbolizer *symbolizer;
	struct unspool_unwinder *unwinder;
	REFUSED(unspool_open(path, WITH_UNKNOWN_FLAG(unspool_open_opts), &none));
	REFUSED(unspool_open_live(WITH_UNKNOWN_FLAG(unspool_live_opts), NULL, &none));
	REFUSED(unspool_open_trace(NULL, WITH_UNKNOWN_FLAG(unspool_open_opts), &none));
	REFUSED(unspool_stacktrace(WITH_UNKNOWN_FLAG(unspool_open_opts), NULL));
	REFUSED(unspool_unwinder_open(WITH_UNKNOWN_FLAG(unspool_unwinder_opts), &unwinder));
	REFUSED(unspool_symbolizer_open_process(0, WITH_UNKNOWN_FLAG(unspool_symbolizer_opts),
						&symbolizer));
	assert(!none && !unwinder && !symbolizer);

	assert(!unspool_open(path, NULL, &recording));
	REFUSED(unspool_read(recording, WITH_UNKNOWN_FLAG(unspool_read_opts)));
	REFUSED(unspool_report(recording, WITH_UNKNOWN_FLAG(unspool_report_opts), stdout));
	REFUSED(unspool_info(recording, WITH_UNKNOWN_FLAG(unspool_info_opts), stdout));
	REFUSED(unspool_script(recording, WITH_UNKNOWN_FLAG(unspool_script_opts), stdout));
	REFUSED(unspool_doctor(recording, WITH_UNKNOWN_FLAG(unspool_doctor_opts), stdout));
	REFUSED(unspool_trace(recording, WITH_UNKNOWN_FLAG(unspool_trace_opts), stdout));
	REFUSED(unspool_pack(recording, WITH_UNKNOWN_FLAG(unspool_pack_opts), stdout));
	REFUSED(unspool_annotate(recording, "f", WITH_UNKNOWN_FLAG(unspool_annotate_opts), stdout));
	REFUSED(unspool_diff(recording, recording, WITH_UNKNOWN_FLAG(unspool_diff_opts), stdout,
			     NULL));
	assert(!unspool_read(recording, NULL));
	assert(code_of(unspool_read(recording, NULL)) == UNSPOOL_ERROR_USAGE);
	unspool_close(recording);
}

static int open_and_close(const char *path, const struct unspool_open_opts *opts)
{
	struct unspool_recording *recording;
	int code = code_of(unspool_open(path, opts, &recording));
	assert(!code == !!recording);
	unspool_close(recording);
	return code;
}

static void try_other_sizes(const char *path)
{
	struct {
		struct unspool_open_opts known;
		uint64_t later;
	} newer = { { sizeof newer } };
	assert(open_and_close(path, &newer.known) == 0);
	newer.later = 1;
	assert(open_and_close(path, &newer.known) == UNSPOOL_ERROR_UNSUPPORTED);

	struct unspool_open_opts older = { sizeof older, .pids = "nonsense" };
	assert(open_and_close(path, &older) == UNSPOOL_ERROR_USAGE);
	older.size = offsetof(struct unspool_open_opts, pids);
	assert(open_and_close(path, &older) == 0);
	older.size = 0;
	assert(open_and_close(path, &older) == UNSPOOL_ERROR_USAGE);
}

static int print_event(void *context, const struct unspool_process_event *event)
{
	(void)context;
	if (event->kind == UNSPOOL_PROCESS_EXEC || event->kind == UNSPOOL_PROCESS_MAP)
		printf("%s %s\n", event->kind == UNSPOOL_PROCESS_MAP ? "map" : "exec", event->name);
	return 0;
}

static int stop_in_leaf(void *count, const struct unspool_sample *sample)
{
	size_t depth = 0;
	while (sample->frames[depth]->flags & UNSPOOL_FRAME_INLINED)
		depth++;
	const struct unspool_frame *frame = sample->frames[depth];
	if (strcmp(frame->name, "leaf") != 0)
		return 0;
	printf("sample %s %s\n", frame->module, frame->file);
	return ++*(int *)count;
}

static void try_callbacks(const char *path)
{
	int count = 0;
	struct unspool_read_opts opts = { sizeof opts, UNSPOOL_READ_LINES, stop_in_leaf,
					  print_event, &count };
	struct unspool_recording *recording;
	assert(!unspool_open(path, NULL, &recording));
	assert(code_of(unspool_read(recording, &opts)) == UNSPOOL_ERROR_STOPPED && count == 1);
	unspool_close(recording);
}

int main(int argc, char **argv)
{
	assert(argc == 2);
	try_unknown_flags(argv[1]);
	try_other_sizes(argv[1]);
	try_callbacks(argv[1]);
	return 0;
}
