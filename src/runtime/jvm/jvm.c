// Attaching to a HotSpot, and keeping the caches true from one epoch to the next.
#include "runtime/jvm/jvm.h"

#include "base/file.h"

#define MIN_VERSION 11
#define MAX_VERSION 25
#define MAX_SEGMENT_SHIFT 16
#define ADVICE "Run it with -XX:+PreserveFramePointer and have it write a perf map."

static bool recognises(const char *path)
{
	return starts_with(base_name(path), "libjvm.so");
}

static bool read_heaps(struct jvm *jvm)
{
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process };
	uint64_t array = vm_field(&reader, 0, layout->heaps);
	uint64_t count = vm_field(&reader, array, layout->array_length);
	uint64_t items = vm_field(&reader, array, layout->array_data);
	jvm->heap_count = MIN(count, MAX_CODE_HEAPS);
	for (size_t i = 0; i < jvm->heap_count; i++) {
		uint64_t heap = vm_word(&reader, items + i * sizeof(uint64_t));
		uint64_t memory = heap + layout->heap_memory.value;
		uint64_t shift = vm_field(&reader, heap, layout->heap_segment_shift);
		reader.failed |= shift > MAX_SEGMENT_SHIFT;
		jvm->heaps[i] = (struct code_heap){
			vm_field(&reader, memory, layout->space_start),
			vm_field(&reader, memory, layout->space_end),
			vm_field(&reader, heap + layout->heap_map.value, layout->space_start),
			shift,
		};
	}
	return count && !reader.failed;
}

enum attachment jvm_set_up(struct jvm *jvm)
{
	struct runtime_process *process = jvm->process;
	struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { process };
	// The call stub is the first code that is generated, so the tables are whole by then. Those
	// that we have read may be from before, so they are read again if they lack anything.
	if (!layout->call_stub_return.size)
		vm_read_layout(process, &jvm->symbols, layout);
	if (!(jvm->call_stub_return = vm_field(&reader, 0, layout->call_stub_return)))
		return ATTACH_LATER;
	if (!vm_layout_is_whole(layout))
		vm_read_layout(process, &jvm->symbols, layout);
	jvm->version = vm_field(&reader, 0, layout->version);
	if (reader.failed && layout->version.size)
		return ATTACH_LATER;
	if (jvm->version < MIN_VERSION || jvm->version > MAX_VERSION || !vm_layout_is_whole(layout))
		return runtime_decline(
			process, "This build of HotSpot %u is not known; %d to %d are. " ADVICE,
			jvm->version, MIN_VERSION, MAX_VERSION);
	if (!read_heaps(jvm))
		return ATTACH_LATER;
	uint64_t flag = vm_find_flag(process, layout, "DebugNonSafepoints");
	jvm->describes_all_code = flag && vm_uint(&reader, flag, 1);
	jvm_watch_unloading(jvm);
	return ATTACH_DONE;
}

static enum attachment attach(struct runtime_process *process)
{
	if (process->state)
		return jvm_set_up(process->state);
	struct jvm *jvm = process->state = NEW(struct jvm);
	if (!jvm)
		return ATTACH_NEVER;
	jvm->process = process;
	jvm->unloading.file = -1;
	if (binary_elf(module_binary(process->module))->arch != ARCH_X86_64)
		return runtime_decline(process, "A JVM is read only on x86-64. " ADVICE);
	if (!vm_find_symbols(process, &jvm->symbols))
		return runtime_decline(process, "A JVM lacks HotSpot's tables. " ADVICE);
	return jvm_set_up(jvm);
}

static void empty_caches(struct jvm *jvm)
{
	vec_free(&jvm->methods);
	vec_free(&jvm->blobs);
	vec_free(&jvm->places);
	table_free(&jvm->method_table);
	table_free(&jvm->blob_table);
	table_free(&jvm->place_table);
	strings_free(&jvm->strings);
	arena_free(&jvm->line_tables);
	jvm->method_table = jvm->blob_table = jvm->place_table = (struct table){ 0 };
	jvm->strings = (struct strings){ 0 };
	jvm->line_tables = (struct arena){ 0 };
}

static void forget(struct runtime_process *process)
{
	empty_caches(process->state);
}

static void detach(struct runtime_process *process)
{
	struct jvm *jvm = process->state;
	empty_caches(jvm);
	vec_free(&jvm->codelets);
	file_close(&jvm->unloading.file);
	free(jvm);
}

static struct jvm *jvm_at_sample(struct runtime_process *process,
				 const struct runtime_sample *sample)
{
	struct jvm *jvm = process->state;
	jvm->time = sample->event->time;
	if (likely(jvm->epoch == process->epoch))
		return jvm;
	jvm->epoch = process->epoch;
	struct vm_reader reader = { process };
	vm_field(&reader, 0, jvm->layout.call_stub_return);
	jvm->has_ended = reader.failed;
	jvm_count_unloaded(jvm);
	if (jvm->places.count + jvm->blobs.count + jvm->methods.count > MAX_CACHED)
		empty_caches(jvm);
	jvm_list_codelets(jvm);
	return jvm;
}

static enum foreign_outcome step(struct runtime_process *process,
				 const struct runtime_sample *sample, struct foreign_step *step)
{
	return jvm_step(jvm_at_sample(process, sample), sample, step);
}

// A chain of frame pointers has the addresses of compiled methods, and none of interpreted ones.
static bool amend(struct runtime_process *process, struct runtime_sample *sample)
{
	struct jvm *jvm = jvm_at_sample(process, sample);
	if (sample->event->sample.stack.size)
		return true;
	vec_for_each(frame, &sample->frames) {
		struct place place;
		if (frame->flags & FRAME_SYMBOLIC || !jvm_heap_of(jvm, frame->address) ||
		    !jvm_place_at(jvm, frame->address, frame->flags & FRAME_RETURN, &place))
			continue;
		place.frame.address = frame->address;
		*frame = place.frame;
	}
	return true;
}

const struct runtime jvm_runtime = {
	"HotSpot", LANGUAGE_JAVA, recognises, attach, detach, forget, step, amend,
};
