// The input is the memory of a CPython, from address 0. It also gives the frames that a sample
// lists, its native frames, and a table of lines. The first byte chooses the version.
#include "runtime/python/python.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "runtime/shared.h"

#define MEMORY_SIZE (128 * KIB)
#define FRAMES 24
#define COPIES_SIZE 128

// Marks would never match by chance, so these are the ones that a text on an absent page gets.
static void mark(struct runtime_process *process, struct python_frame *frame)
{
	const uint16_t *at = ((struct python *)process->state)->layout.at;
	bool failed = false;
	uint32_t line =
		runtime_read_uint(process, frame->code + at[PYTHON_CODE_FIRST_LINE], 4, &failed);
	for (int text = 0; text < PYTHON_TEXT_COUNT; text++) {
		uint64_t field = frame->code + at[PYTHON_CODE_NAME + text];
		frame->marks[text] =
			python_mark(runtime_read_uint(process, field, 8, &failed), line, 0);
	}
}

static void merge(struct runtime_process *process, struct cursor *c)
{
	struct {
		struct python_frame frames[FRAMES];
		uint8_t copies[COPIES_SIZE];
		uint64_t count;
	} all = { .count = take_u8(c) };
	struct python_frame *listed = all.frames;
	struct event event = { .sample.runtime_frames = { (uint8_t *)&all, sizeof all } };
	struct runtime_sample sample = { &event };
	for (size_t i = 0; i < FRAMES; i++) {
		listed[i].code = take_u16(c);
		listed[i].anchor = take_u8(c);
		listed[i].position = take_u16(c);
		mark(process, &listed[i]);
		struct frame native = { take_u8(c) };
		native.stack_offset = take_u8(c);
		if (!vec_push(&sample.frames, native))
			abort();
	}
	for (size_t i = 0; i < COPIES_SIZE; i++)
		all.copies[i] = take_u8(c);
	if (!python_merge_frames(process, &sample))
		abort();
	vec_free(&sample.frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes memory = { data, MIN(size, MEMORY_SIZE) };
	struct cursor c = cursor_over(memory, false);
	unsigned minor = 9 + take_u8(&c) % 7;
	struct input *input = NEW(struct input);
	struct python *python = NEW(struct python);
	struct runtime_shared shared = { 0 };
	struct runtime_process process = { &python_runtime,
					   python,
					   .input = input,
					   .module = &(struct module){ 0 },
					   .memory = memfd_create("python", 0),
					   .epoch = 1,
					   .shared = &shared };
	if (!input || !python || ftruncate(process.memory, MEMORY_SIZE) != 0 ||
	    file_write_all(process.memory, memory.at, memory.size) != 0)
		abort();
	input->origin.arch = ARCH_X86_64;
	python->evaluator.end = 64;
	python_line_at(minor, cursor_rest(&c), 1, size);
	if (cpython_layout_for(minor, bytes_from(memory, 8), &python->layout)) {
		merge(&process, &c);
		merge(&process, &c);
	}
	vec_for_each(code, &python->codes.codes) {
		fuzz_show(code->name);
		fuzz_show(code->file);
	}
	fuzz_end_process(&process);
	return 0;
}
