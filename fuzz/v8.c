// The input is the heap of a Node process, and also the stack of a sample.
//
// Objects that point to one another would seldom come about, so each two bytes of the input become
// a word: a pointer into the heap, a small integer, one of the maps that are laid out for it, or
// the bytes themselves. The first byte chooses V8's version.
#include "runtime/v8/v8.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "runtime/shared.h"
#include "runtime/v8/instructions.h"

#define HEAP V8_PAGE_SIZE
#define MAP_COUNT 256
#define WORD_COUNT 4096
#define WORDS_TRIED 64
#define FIRST_TYPE 128
#define ROOT_BIAS 128

static uint64_t pointer_to(size_t word)
{
	return HEAP + word * V8_WORD + 1;
}

// The maps come after the input's words, with one for each type.
static uint64_t map_of(uint8_t type)
{
	return pointer_to(WORD_COUNT + 2 * type);
}

static uint64_t make_word(uint16_t choice)
{
	uint64_t value = choice >> 2;
	switch (choice & 3) {
	case 0:
		return pointer_to(value % WORD_COUNT);
	case 1:
		return value << 32;
	case 2:
		return map_of(value);
	default:
		return value * UINT64_C(0x0001000400100041);
	}
}

static void fill(uint64_t *words, int memory, struct bytes input)
{
	struct cursor c = cursor_over(input, false);
	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = make_word(take_u16(&c));
	words[0] = HEAP - ROOT_BIAS; // The heap points to its isolate, which makes it a root.
	for (uint64_t type = 0; type < MAP_COUNT; type++) {
		words[WORD_COUNT + 2 * type] = map_of(MAP_COUNT - 1);
		words[WORD_COUNT + 2 * type + 1] = type << 32;
	}
	if (pwrite(memory, words, (WORD_COUNT + 2 * MAP_COUNT) * V8_WORD, HEAP) < 0)
		abort();
}

static struct v8_layout make_up_layout(uint8_t choice)
{
	const struct v8_release *release = v8_releases;
	for (; choice % 16 && release[1].major; choice--)
		release++;
	struct v8_layout layout = {
		*release,
		.function_shared = 24,
		.shared_name = 16,
		.shared_script = 32,
		.bytecode_data = 56,
		.code_header_size = 64,
		.scope_first_local = release->major < 13 ? 3 : 5,
		.builtins = HEAP + WORD_COUNT * V8_WORD / 2,
		.builtins_size = WORD_COUNT,
		.bytecode_count = 200,
		.heap_offset = ROOT_BIAS,
		.collections = V8_WORD,
	};
	for (size_t i = 0; i < sizeof layout.types / sizeof(uint32_t); i++)
		((uint32_t *)&layout.types)[i] = FIRST_TYPE + i;
	for (size_t i = 0; i < sizeof layout.bytecode_sizes; i++)
		layout.bytecode_sizes[i] = i % 5;
	return layout;
}

// Each reader is also tried by itself, since a walk reaches the inner ones only by rare luck.
static void read_object(struct v8_places *places, uint64_t object, uint64_t other, int64_t offset)
{
	CLEANUP(text_free) struct text text = { 0 };
	if (v8_add_string(&places->heap, object, &text))
		fuzz_show(text_string(&text));
	struct frame frame;
	if (v8_function_frame(&places->heap, &places->scripts, object, offset, &frame))
		fuzz_show(places->heap.process->input->names.entries.at[frame.offset].symbol);
	struct v8_code code = { V8_TIER_OPTIMIZED, .data = other, .positions = object };
	struct v8_call calls[V8_MAX_INLINE_DEPTH];
	v8_calls_at(&places->heap, &code, offset, calls);
	v8_baseline_offset(&places->heap, &code, offset);
	uint32_t bytecode = v8_bytecode_at(places, object, other);
	if (bytecode != NONE)
		v8_place_at(places, bytecode, offset, NONE);
}

static void walk(struct runtime_process *process, struct bytes stack, uint64_t pc, uint64_t fp)
{
	struct module module = { .kind = MODULE_ANONYMOUS };
	struct space_node node = { { HEAP, 2 * HEAP, .module = &module } };
	struct runtime_sample sample = { &(struct event){ 0 }, { &node } };
	struct foreign_step step = { stack, HEAP, pc, HEAP, fp };
	for (enum foreign_outcome outcome = FOREIGN_STEPPED; outcome == FOREIGN_STEPPED;) {
		outcome = v8_step(process, &sample, &step);
		if (outcome != FOREIGN_UNKNOWN && !vec_push(&sample.frames, step.frame))
			break;
		step.is_return = true;
		step.fp -= step.fp % V8_WORD;
	}
	v8_amend(process, &sample);
	vec_free(&sample.frames);
}

// The layout is read from the machine code of a few of V8's functions.
static void read_code(struct runtime_process *process, struct bytes code)
{
	uint64_t address = 4 * HEAP;
	if (code.size && pwrite(process->memory, code.at, code.size, address) < 0)
		abort();
	if (ftruncate(process->memory, address + align_up(code.size, SMALLEST_PAGE)) != 0)
		abort();
	v8_loaded_variable(process, address);
	v8_added_to_this(process, address);
	v8_incremented_field(process, address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t words[WORD_COUNT + 2 * MAP_COUNT];
	struct input *input = NEW(struct input);
	struct v8 *v8 = NEW(struct v8);
	struct runtime_shared shared = { 0 };
	struct runtime_process process = {
		&v8_runtime,	  v8, .input = input, .epoch = 1, .memory = memfd_create("v8", 0),
		.shared = &shared
	};
	if (!input || !v8)
		abort();
	v8->places.heap = (struct v8_heap){ &process, make_up_layout(size ? data[0] : 0) };
	fill(words, process.memory, (struct bytes){ data, size });
	for (size_t i = 0; i < MIN(size / 2, WORDS_TRIED); i++) {
		struct event event = { .time = i % 2 ? UINT64_MAX : 0 };
		if (v8_places_start(&v8->places, &event, HEAP, (struct bytes){ 0 }))
			read_object(&v8->places, words[i], words[i + 1], i);
		walk(&process, (struct bytes){ (const uint8_t *)words, sizeof words }, words[i] + i,
		     HEAP + i * V8_WORD);
		// Half way, the memory changes under the caches.
		if (i == WORDS_TRIED / 2) {
			fill(words, process.memory, (struct bytes){ data + size / 2, size / 2 });
			process.epoch++;
		}
	}
	read_code(&process, (struct bytes){ data, size });
	fuzz_end_process(&process);
	return 0;
}
