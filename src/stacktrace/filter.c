#include "stacktrace/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stacktrace/converter.h"

#define OUTPUT_MODE 0640
#define MAX_UNWRITTEN (256 * KIB)
// Where a frame has these.
#define TIME_OFFSET 8
#define TYPE_OFFSET 16

struct filter_run {
	const struct unspool_stacktrace_opts *options;
	struct notifier notifier;
	struct stream input;
	int output;
	const char *output_name;
	struct text unwritten;
	int failure; // of a write
	bool swap;
	struct converter *converter; // NULL unless we unwind
};

static void run_free(struct filter_run *run)
{
	converter_free(run->converter);
	stream_close(&run->input);
	file_close(&run->output);
	text_free(&run->unwritten);
}

static bool is_standard(const char *path)
{
	return !path || same_string(path, "-");
}

static struct unspool_error *open_output(struct filter_run *run)
{
	const char *path = run->options->output;
	run->output_name = is_standard(path) ? "standard output" : path;
	run->output = is_standard(path)
			      ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			      : open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, OUTPUT_MODE);
	struct stat status;
	if (run->output < 0 || fstat(run->output, &status) != 0)
		return error_system(errno, "%s", run->output_name);
	const struct mapped_file *input = &run->input.file;
	if (input->inode && status.st_ino == input->inode && status.st_dev == input->device)
		return error_new(UNSPOOL_ERROR_USAGE, "%s: is also the input", run->output_name);
	return NULL;
}

// eu-stacktrace leaves the end of a longer file in place, which then reads as damage.
static struct unspool_error *empty_output(struct filter_run *run)
{
	struct stat status;
	if (is_standard(run->options->output) || fstat(run->output, &status) != 0 ||
	    !S_ISREG(status.st_mode) || !status.st_size || ftruncate(run->output, 0) == 0)
		return NULL;
	return error_system(errno, "%s", run->output_name);
}

static void flush(struct filter_run *run)
{
	if (!run->failure)
		run->failure = run->unwritten.failure;
	if (!run->failure)
		run->failure = file_write_all(run->output, run->unwritten.at, run->unwritten.size);
	run->unwritten.size = 0;
}

// Whoever reads our output gets all that we have before we wait.
static inline struct bytes peek(struct filter_run *run, size_t size)
{
	if (unlikely(run->unwritten.size >= MAX_UNWRITTEN || run->input.unread.size < size))
		flush(run);
	return stream_peek(&run->input, size);
}

static struct unspool_error *copy_header(struct filter_run *run,
					 const struct unspool_open_opts *files)
{
	struct bytes header = stream_peek(&run->input, SYSPROF_FILE_HEADER_SIZE);
	if (run->input.failure)
		return error_system(run->input.failure, "%s", run->input.name);
	if (header.size < SYSPROF_FILE_HEADER_SIZE || !sysprof_recognises(header))
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: does not start with the header of a Sysprof capture",
				 run->input.name);
	bool is_big_endian = sysprof_is_big_endian(header);
	run->swap = is_big_endian != HOST_IS_BIG_ENDIAN;
	if (run->options->mode == UNSPOOL_STACKTRACE_UNWIND)
		TRY(converter_new(files, is_big_endian, &run->converter));
	TRY(empty_output(run));
	text_add(&run->unwritten, header.at, SYSPROF_FILE_HEADER_SIZE);
	TRY_ALLOC(!run->unwritten.failure);
	if (run->options->mode != UNSPOOL_STACKTRACE_COPY) // the frames move, so no index holds
		memset(run->unwritten.at + SYSPROF_INDEX_OFFSET, 0, sizeof(uint64_t));
	stream_advance(&run->input, SYSPROF_FILE_HEADER_SIZE);
	return NULL;
}

static void put_u16(uint8_t *at, uint16_t value, bool swap)
{
	value = swap ? __builtin_bswap16(value) : value;
	memcpy(at, &value, sizeof value);
}

// `dump` is the whole frame, whose CPU, pid, time and tid are in the right byte order already.
static void write_sample(struct filter_run *run, const uint8_t *dump, const uint64_t *addresses,
			 size_t count)
{
	uint8_t head[SYSPROF_SAMPLE_HEADER_SIZE] = { [TYPE_OFFSET] = SYSPROF_SAMPLE };
	memcpy(head, dump, TYPE_OFFSET);
	put_u16(head, sizeof head + count * sizeof *addresses, run->swap);
	put_u16(head + SYSPROF_FRAME_HEADER_SIZE, count, run->swap);
	memcpy(head + sizeof head - sizeof(int32_t),
	       dump + SYSPROF_FRAME_HEADER_SIZE + sizeof(uint64_t), sizeof(int32_t));
	text_add(&run->unwritten, head, sizeof head);
	if (likely(!run->swap))
		return text_add(&run->unwritten, addresses, count * sizeof *addresses);
	for (size_t i = 0; i < count; i++)
		text_add(&run->unwritten, &(uint64_t){ __builtin_bswap64(addresses[i]) },
			 sizeof *addresses);
}

static void unwind_dump(struct filter_run *run, const uint8_t *dump, int32_t pid,
			const struct sysprof_stack *stack)
{
	const struct converter *converter = run->converter;
	const struct sampled_process *process = converter_unwind(run->converter, pid, stack);
	uint64_t addresses[SYSPROF_MAX_UNWOUND];
	size_t count = process ? converter->frames.count : 0;
	for (size_t i = 0; i < count; i++)
		addresses[i] = converter->frames.at[i].address;
	if (process)
		write_sample(run, dump, addresses, count);
	if (likely(!run->options->sample))
		return;
	enum stack_end end = process ? converter->end : END_STACK_UNREADABLE;
	struct unspool_stacktrace_sample sample = {
		.comm = process ? process->comm : NULL,
		.truncated = stack_end_is_truncated(end) ? stack_end_name(end) : NULL,
		.addresses = addresses,
		.address_count = count,
		.pid = pid,
		.tid = stack->tid,
	};
	run->options->sample(run->options->context, &sample);
}

// A walk cannot ask for one word before it has the last, so start on the next frame's early. Its
// registers come last, and it is likely to be as long as this one.
static inline void prefetch_next(struct bytes unread, size_t size)
{
	enum {
		LINE = 64,
		STACK_LINES = 24,
		REGISTER_LINES = 3
	};
	if (unread.size < 2 * size + LINE || size < (STACK_LINES + REGISTER_LINES) * LINE)
		return;
	for (size_t i = 0; i < STACK_LINES; i++)
		__builtin_prefetch(unread.at + size + i * LINE);
	for (size_t i = 0; i <= REGISTER_LINES; i++)
		__builtin_prefetch(unread.at + 2 * size - i * LINE);
}

// False if memory ran out.
static inline bool filter_frame(struct filter_run *run, struct bytes unread,
				struct sysprof_frame frame)
{
	if (run->converter && frame.type == SYSPROF_STACK_USER) {
		struct sysprof_stack stack = sysprof_take_stack(&frame.body);
		if (likely(!frame.body.failed)) { // else the type has another meaning
			prefetch_next(unread, frame.size);
			unwind_dump(run, unread.at, frame.pid, &stack);
			return true;
		}
	}
	if (run->options->mode != UNSPOOL_STACKTRACE_DROP)
		text_add(&run->unwritten, unread.at, frame.size);
	return !run->converter || converter_observe(run->converter, frame);
}

// Without this, the output would pass for a whole capture.
static void write_damage_frame(struct filter_run *run)
{
	// The value is an empty string, padded to a word.
	uint8_t frame[SYSPROF_FRAME_HEADER_SIZE + SYSPROF_METADATA_KEY_SIZE + sizeof(uint64_t)] = {
		[TYPE_OFFSET] = SYSPROF_METADATA
	};
	memset(frame, 0xff, TIME_OFFSET); // It has no CPU and no process.
	put_u16(frame, sizeof frame, run->swap);
	memcpy(frame + SYSPROF_FRAME_HEADER_SIZE, SYSPROF_DAMAGE_KEY, sizeof SYSPROF_DAMAGE_KEY);
	text_add(&run->unwritten, frame, sizeof frame);
}

// The recorder is not to be left with a closed pipe, so the rest is read all the same.
static void finish_after_damage(struct filter_run *run, struct bytes unread)
{
	bool copies = run->options->mode == UNSPOOL_STACKTRACE_COPY;
	notify_warning(&run->notifier, "%s: at offset %" PRIu64 ": %s", run->input.name,
		       run->input.offset, sysprof_describe_damage(cursor_over(unread, run->swap)));
	if (run->options->mode == UNSPOOL_STACKTRACE_UNWIND)
		write_damage_frame(run);
	while (!run->failure && (unread = peek(run, 1)).size) {
		size_t size = MIN(unread.size, MAX_UNWRITTEN);
		text_add(&run->unwritten, unread.at, copies ? size : 0);
		stream_advance(&run->input, size);
	}
}

static struct unspool_error *filter_frames(struct filter_run *run)
{
	for (struct bytes unread; !run->failure && (unread = peek(run, sizeof(uint16_t))).size;) {
		struct cursor length = cursor_over(unread, run->swap);
		unread = peek(run, take_u16(&length));
		struct sysprof_frame frame = sysprof_frame_at(cursor_over(unread, run->swap));
		if (unlikely(!frame.size)) {
			finish_after_damage(run, unread);
			break;
		}
		TRY_ALLOC(filter_frame(run, unread, frame));
		stream_advance(&run->input, frame.size);
	}
	flush(run);
	if (run->input.failure)
		return error_system(run->input.failure, "%s: at offset %" PRIu64, run->input.name,
				    run->input.offset);
	return run->failure ? error_system(run->failure, "%s", run->output_name) : NULL;
}

struct unspool_error *stacktrace_filter(const struct unspool_open_opts *files,
					const struct unspool_stacktrace_opts *options)
{
	CLEANUP(run_free)
	struct filter_run run = {
		.options = options,
		.notifier = { .warning = files->warning, .context = files->context },
		.output = -1,
	};
	TRY(stream_open(&run.input, options->input ? options->input : "-"));
	TRY(open_output(&run));
	if (options->opened)
		options->opened(options->context);
	TRY(copy_header(&run, files));
	TRY(filter_frames(&run));
	if (run.converter) {
		finder_warn(run.converter->modules.finder, &run.notifier);
		TRY_ALLOC(converter_summarise(run.converter, options));
	}
	return NULL;
}
