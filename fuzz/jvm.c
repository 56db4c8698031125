// The input is the memory of a JVM, from address 0, and also the stack of a sample.
//
// Tables that describe a whole JVM would seldom come about, so after they have been read the layout
// is a fixed one. The first byte chooses among its alternatives.
#include "runtime/jvm/jvm.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "runtime/shared.h"
#include "unwind/cpu/cpu.h"

#define MEMORY_SIZE (128 * KIB)
#define WORDS_TRIED 32

static void make_up_layout(struct vm_layout *layout, uint8_t choice)
{
	struct vm_item *items = (struct vm_item *)layout;
	for (size_t i = 0; i < sizeof *layout / sizeof *items; i++)
		items[i] = (struct vm_item){ 2 * i + 2, 2 };
	layout->version.size = layout->heap_segment_shift.size = 1;
	layout->immutable_data.size *= choice & 1;
	layout->blob_code.size *= !(choice & 1);
	layout->metadata_offset.size *= (choice & 3) != 3;
}

static void walk(struct runtime_process *process, struct bytes stack, uint64_t pc, uint64_t fp)
{
	uint64_t registers[MAX_PERF_REGISTERS];
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = fp + 8 * i;
	struct event event = { .sample = { .registers = registers, .register_mask = 0xffffff } };
	struct runtime_sample sample = { &event };
	struct foreign_step step = { stack, .pc = pc, .fp = fp };
	while (jvm_runtime.step(process, &sample, &step) == FOREIGN_STEPPED)
		step.is_return = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size = MIN(size, MEMORY_SIZE);
	struct input *input = NEW(struct input);
	struct jvm *jvm = NEW(struct jvm);
	struct runtime_shared shared = { 0 };
	struct runtime_process process = {
		&jvm_runtime,	  jvm, .input = input, .epoch = 1, .memory = memfd_create("jvm", 0),
		.shared = &shared
	};
	if (!input || !jvm || ftruncate(process.memory, MEMORY_SIZE) != 0 ||
	    file_write_all(process.memory, data, size) != 0)
		abort();
	jvm->process = &process;
	for (size_t i = 0; i < sizeof jvm->symbols / sizeof(uint64_t); i++)
		((uint64_t *)&jvm->symbols)[i] = 256 + 8 * i;
	jvm_set_up(jvm);
	make_up_layout(&jvm->layout, size ? data[0] : 0);
	bool is_attached = jvm_set_up(jvm) == ATTACH_DONE;
	struct cursor c = cursor_at((struct bytes){ data, size }, 192, false);
	for (int i = 0; is_attached && i < WORDS_TRIED && c.left; i++) {
		uint64_t address = take_u16(&c);
		const struct method *method = jvm_method_at(jvm, address);
		if (method)
			fuzz_show(jvm_source_frame(jvm, method, i).file);
		walk(&process, (struct bytes){ data, size }, address, 8 * (uint64_t)i);
		// Half way, the memory changes under the caches.
		if (i == WORDS_TRIED / 2 &&
		    pwrite(process.memory, data + size / 2, size / 2, 0) > 0)
			process.epoch++;
	}
	jvm_runtime.detach(&process);
	runtime_shared_free(&shared);
	close(process.memory);
	name_table_free(&input->names);
	strings_free(&input->strings);
	free(input);
	return 0;
}
