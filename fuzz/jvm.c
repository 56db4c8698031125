// The input is laid over the memory of a small made-up JVM, by exclusive or. Chance alone would
// never come upon one. The first byte also chooses among the layouts and kinds of code.
#include "runtime/jvm/jvm.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "runtime/shared.h"

// These are the addresses of its parts.
enum {
	TABLE_SYMBOLS = 0x100,
	HEAPS = 0x200,
	HEAP = 0x300,
	SEGMENT_MAP = 0x400,
	NAMES = 0x440,
	METHOD = 0x500,
	CONST_METHOD = 0x600,
	POOL = 0x700,
	CLASS = 0x800,
	SYMBOL = 0x900,
	SCOPES = 0xa00,
	QUEUE = 0xb00,
	BLOCK = 0xc00,
	CODE = 0xd00,
	PCS = 0xe00,
	CODELETS = 0xf00,
	STACK = 0x1200,
	MEMORY_SIZE = 0x1400,
};

static uint8_t memory[MEMORY_SIZE];

static void put(uint64_t object, struct vm_item field, uint64_t value)
{
	memcpy(memory + object + field.value, &value, field.size);
}

static void put_word(uint64_t address, uint64_t value)
{
	put(address, (struct vm_item){ 0, 8 }, value);
}

static void make_layout(struct vm_layout *l, uint8_t choice)
{
	struct vm_item *items = (struct vm_item *)l;
	for (size_t i = 0; i < sizeof *l / sizeof *items; i++)
		items[i] = (struct vm_item){ 2 * i + 2, 2 };
	l->heap_map.value = l->pool_size.value = l->const_method_size.value = 200;
	l->pc_offset.value = 0;
	l->pc_scope.value = 2;
	l->pc_size.value = 4;
	l->immutable_data.size *= choice & 1;
	l->blob_code.size *= !(choice & 1);
	l->metadata_offset.size *= (choice & 3) != 3;
}

static void make_method(const struct vm_layout *l)
{
	put(METHOD, l->const_method, CONST_METHOD);
	put(CONST_METHOD, l->constants, POOL);
	put(CONST_METHOD, l->const_method_words, 32);
	put(CONST_METHOD, l->method_flags, UINT16_MAX);
	put(CONST_METHOD, l->code_size, 16);
	put(CONST_METHOD, l->name_index, 1);
	put(CONST_METHOD, l->signature_index, 1);
	put(POOL, l->pool_length, 2);
	put(POOL, l->pool_holder, CLASS);
	put_word(POOL + l->pool_size.value + 8, SYMBOL);
	put(CLASS, l->class_name, SYMBOL);
	put(SYMBOL, l->symbol_length, 2);
	put(SYMBOL, l->symbol_body, '(' | '/' << 8);
}

static void make_blob(const struct vm_layout *l, uint8_t choice)
{
	static const char *const names[] = { "nmethod", "StubRoutines", "I2C/C2I",
					     "unwind_exception" };
	// It makes a frame, calls, undoes the frame and returns.
	static const char code[] = "\x55\x48\x83\xec\x10\xe8\x01\0\0\0\x48\x83\xc4\x10\x5d\xc3";
	uint64_t blob = BLOCK + l->block_size.value;
	snprintf((char *)memory + NAMES, 32, "%s", names[choice >> 2 & 3]);
	memcpy(memory + CODE, code, sizeof code);
	put(BLOCK, l->block_is_used, 1);
	put(blob, l->blob_name, NAMES);
	put(blob, l->blob_size, CODELETS - blob);
	put(blob, l->blob_frame_size, 4);
	put(blob, l->blob_code, CODE);
	put(blob, l->blob_code_offset, CODE - blob);
	put(blob, l->entry, CODE);
	put(blob, l->method, METHOD);
	put(blob, l->stub_offset, PCS - blob);
	put(blob, l->scopes, SCOPES);
	put(blob, l->scopes_offset, PCS + 4);
	put(blob, l->pcs_offset, choice & 1 ? PCS : PCS - blob);
	put(blob, l->dependencies_offset, PCS + 4 - blob);
	put(blob, l->metadata_offset, PCS + 32 - blob);
	put(blob, l->blob_mutable_data, PCS + 32);
	put(PCS, l->pc_offset, 10);
	put(PCS, l->pc_scope, 1);
	put_word(SCOPES + 1, 0x020100);
	put_word(PCS + 5, 0x030201);
	put_word(PCS + 32, METHOD);
}

static void make_interpreter(const struct vm_layout *l)
{
	static const char *const kinds[] = { "method entry point", "iadd", "deoptimization entry" };
	put(0, l->interpreter, QUEUE);
	put(QUEUE, l->queue_buffer, CODELETS);
	put(QUEUE, l->queue_end, STACK - CODELETS);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		snprintf((char *)memory + NAMES + 32 * (i + 1), 32, "%s", kinds[i]);
		put(CODELETS + 256 * i, l->codelet_size, 256);
		put(CODELETS + 256 * i, l->codelet_description, NAMES + 32 * (i + 1));
	}
	put_word(CODELETS + 8, 0x5541ec8b4855);
}

static void make_jvm(struct vm_layout *l, uint8_t choice)
{
	memset(memory, 0, sizeof memory);
	make_layout(l, choice);
	put(0, l->version, choice & 1 ? 25 : 17);
	put(0, l->call_stub_return, CODE + 64);
	put(0, l->heaps, HEAPS);
	put(HEAPS, l->array_length, 1);
	put(HEAPS, l->array_data, HEAPS + 128);
	put_word(HEAPS + 128, HEAP);
	put(HEAP, l->heap_segment_shift, 7);
	put(HEAP + l->heap_memory.value, l->space_start, BLOCK);
	put(HEAP + l->heap_memory.value, l->space_end, STACK);
	put(HEAP + l->heap_map.value, l->space_start, SEGMENT_MAP);
	for (uint8_t i = 0; i < 16; i++)
		memory[SEGMENT_MAP + i] = i;
	make_method(l);
	make_blob(l, choice);
	make_interpreter(l);
	for (uint64_t at = STACK; at < MEMORY_SIZE; at += 32) {
		put_word(at + 8, METHOD);
		put_word(at + 24, CODE + 10);
	}
}

static void walk(struct runtime_process *process, uint64_t pc)
{
	struct event event = { .sample = { .registers = (const unaligned_u64 *)(memory + STACK),
					   .register_mask = 0xffffff } };
	struct runtime_sample sample = { &event };
	struct foreign_step step = {
		{ memory + STACK, MEMORY_SIZE - STACK }, STACK, pc, STACK, STACK + 32 * (pc % 5)
	};
	while (jvm_runtime.step(process, &sample, &step) == FOREIGN_STEPPED)
		step.is_return = true;
}

static void walk_all(struct runtime_process *process)
{
	for (uint64_t into = 0; into < 18; into++) {
		walk(process, CODE + into);
		walk(process, CODELETS + 42 * into);
	}
}

static void store(struct runtime_process *process)
{
	if (pwrite(process->memory, memory, sizeof memory, 0) != sizeof memory)
		abort();
	process->epoch++;
}

// The memory changes under the caches: it is sound at first, and then has the input over it.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input *input = NEW(struct input);
	struct jvm *jvm = NEW(struct jvm);
	struct runtime_shared shared = { 0 };
	struct runtime_process process = { &jvm_runtime, jvm, .input = input,
					   .memory = memfd_create("jvm", 0), .shared = &shared };
	uint8_t choice = size ? data[0] : 0;
	if (!input || !jvm)
		abort();
	jvm->process = &process;
	jvm->unloading.file = -1;
	make_jvm(&jvm->layout, choice);
	store(&process);
	if (jvm_set_up(jvm) != ATTACH_DONE)
		abort();
	if (choice & 16)
		walk_all(&process);
	for (size_t i = 0; i < MIN(size, sizeof memory); i++)
		memory[i] ^= data[i];
	for (int pass = 0; pass < 2; pass++) {
		store(&process);
		if (jvm_set_up(jvm) == ATTACH_DONE)
			walk_all(&process);
	}
	vm_find_flag(&process, &jvm->layout, "nmethod");
	vm_find_counter(&process, &jvm->layout, "nmethod");
	for (size_t i = 0; i < sizeof jvm->symbols / sizeof(uint64_t); i++)
		((uint64_t *)&jvm->symbols)[i] = TABLE_SYMBOLS + 8 * i;
	vm_read_layout(&process, &jvm->symbols, &jvm->layout);
	fuzz_end_process(&process);
	return 0;
}
