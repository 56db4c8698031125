#include "runtime/v8/isolate.h"

#include "base/sorted.h"
#include "os/proc.h"
#include "os/process_memory.h"

#define MAX_ISOLATES 256
#define MAX_ROOTS 2048
#define MAX_SCRIPTS MIB
#define MAX_LIST_READS 3
#define UNKNOWN_COUNT UINT64_MAX

#define ROOT_BIAS 128		    // A root is this far into its isolate.
#define MAX_WORDS_BEFORE_ISOLATE 32 // A heap points back to its isolate within so many words.

enum {
	LIST_LENGTH = 16,
	LIST_DATA = 24,
	FUNCTION_NUMBER_AFTER_SCRIPT = 20,
};

static void free_isolate(struct v8_isolate *isolate)
{
	vec_free(&isolate->scripts);
	v8_index_free(&isolate->index);
}

void v8_isolates_free(struct v8_isolates *isolates)
{
	vec_for_each(isolate, isolates)
		free_isolate(isolate);
	vec_free(isolates);
}

static uint64_t list_at(struct v8_heap *heap, uint64_t root, uint64_t offset)
{
	return v8_field_as(heap, root + 1, offset, heap->layout.types.weak_list);
}

static bool has_script_at(struct v8_heap *heap, uint64_t list, uint64_t i)
{
	return v8_as(heap, v8_strong(v8_field(heap, list, LIST_DATA + i * V8_WORD)),
		     heap->layout.types.script);
}

static bool is_script_list(struct v8_heap *heap, uint64_t list)
{
	int32_t length = v8_smi(v8_field(heap, list, LIST_LENGTH));
	return length > 0 &&
	       (has_script_at(heap, list, 0) || has_script_at(heap, list, length - 1));
}

// No symbol says which of the roots it is, but no other is a list of scripts.
static uint64_t find_list_offset(struct v8_heap *heap, uint64_t root)
{
	for (uint64_t offset = V8_WORD; offset < MAX_ROOTS * V8_WORD; offset += V8_WORD)
		if (is_script_list(heap, list_at(heap, root, offset)))
			return offset;
	return 0;
}

static bool is_root(struct v8_isolates *isolates, struct v8_heap *heap, uint64_t root)
{
	uint64_t isolate = root - ROOT_BIAS, words[MAX_WORDS_BEFORE_ISOLATE];
	if (!v8_is_object(root + 1) ||
	    !v8_read(heap, isolate + heap->layout.heap_offset, words, sizeof words) ||
	    !memmem(words, sizeof words, &isolate, sizeof isolate))
		return false;
	if (!isolates->list_offset)
		isolates->list_offset = find_list_offset(heap, root);
	return isolates->list_offset &&
	       is_script_list(heap, list_at(heap, root, isolates->list_offset));
}

// Gives 0 if there is none.
static uint64_t find_root(struct v8_isolates *isolates, struct v8_heap *heap, uint64_t root,
			  struct bytes stack)
{
	for (struct cursor c = cursor_over(stack, false); !c.failed; root = take_u64(&c))
		if (is_root(isolates, heap, root))
			return root;
	return 0;
}

// Leaves out the entries that the collector has cleared. The list may move while it is read.
static bool read_list(struct v8_heap *heap, uint64_t root, uint64_t offset,
		      struct v8_objects *scripts)
{
	uint64_t list = list_at(heap, root, offset);
	uint32_t length = v8_smi(v8_field(heap, list, LIST_LENGTH));
	scripts->count = 0;
	if (length > MAX_SCRIPTS || !vec_reserve(scripts, length) ||
	    !v8_read(heap, list - 1 + LIST_DATA, scripts->at, (size_t)length * V8_WORD) ||
	    list_at(heap, root, offset) != list)
		return false;
	for (size_t i = 0; i < length; i++)
		if (v8_is_object(v8_strong(scripts->at[i])))
			scripts->at[scripts->count++] = v8_strong(scripts->at[i]);
	return scripts->count && vec_sort_by_key(scripts);
}

static bool list_scripts(struct v8_isolate *isolate, struct v8_heap *heap, uint64_t offset)
{
	bool is_read = false;
	heap->reads_afresh = true;
	for (int i = 0; i < MAX_LIST_READS && !is_read; i++)
		is_read = read_list(heap, isolate->root, offset, &isolate->scripts);
	heap->reads_afresh = false;
	isolate->scripts.count = is_read ? isolate->scripts.count : 0;
	return is_read;
}

// This goes round the cache, since it has to vouch for all that was read before it.
static uint64_t count_collections(const struct v8_isolate *isolate, const struct v8_heap *heap)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t address = isolate->root - ROOT_BIAS + layout->heap_offset + layout->collections;
	uint32_t count;
	return layout->collections && process_memory_read(heap->process->memory, address, &count,
							  sizeof count)
		       ? count
		       : UNKNOWN_COUNT;
}

static bool take_census(struct v8_isolate *isolate, struct v8_heap *heap, uint64_t list_offset)
{
	struct v8_census *censuses = isolate->censuses;
	uint64_t collections = count_collections(isolate, heap);
	if (!isolate->root || !list_scripts(isolate, heap, list_offset))
		return false;
	if (collections == UNKNOWN_COUNT || collections != censuses->collections)
		isolate->last_calm =
			censuses->time ? censuses->time : kernel_time_by(CLOCK_MONOTONIC);
	memmove(censuses + 1, censuses, sizeof isolate->censuses - sizeof *censuses);
	*censuses = (struct v8_census){ kernel_time_by(CLOCK_MONOTONIC), collections };
	return true;
}

static struct v8_isolate *find_or_add(struct v8_isolates *isolates, int32_t tid)
{
	vec_for_each(isolate, isolates)
		if (isolate->tid == tid)
			return isolate;
	if (isolates->count == MAX_ISOLATES)
		v8_isolates_free(isolates);
	return vec_push(isolates, (struct v8_isolate){ tid }) ? vec_last(isolates) : NULL;
}

// The thread's id may have gone to another since its root was found.
struct v8_isolate *v8_isolate_of(struct v8_isolates *isolates, struct v8_heap *heap, int32_t tid,
				 uint64_t root, struct bytes stack)
{
	struct v8_isolate *isolate = find_or_add(isolates, tid);
	if (!isolate || isolate->epoch == heap->process->epoch)
		return isolate;
	if (!take_census(isolate, heap, isolates->list_offset) &&
	    (root = find_root(isolates, heap, root, stack))) {
		free_isolate(isolate);
		*isolate = (struct v8_isolate){ tid, root };
		take_census(isolate, heap, isolates->list_offset);
	}
	isolate->epoch = heap->process->epoch;
	return isolate;
}

// A script lists its functions as weakly as it is listed itself.
bool v8_is_alive(const struct v8_isolate *isolate, struct v8_heap *heap, uint64_t function)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t script = v8_script_of(heap, function);
	size_t count = vec_count_up_to(&isolate->scripts, script);
	if (!count || isolate->scripts.at[count - 1] != script)
		return false;
	uint32_t number =
		v8_field(heap, function, layout->shared_script + FUNCTION_NUMBER_AFTER_SCRIPT);
	return v8_strong(v8_element(heap, v8_functions_of(heap, script), number)) == function;
}

static bool collects_seldom(const struct runtime_process *process, uint64_t collections)
{
	uint64_t start;
	return proc_start_time(process->pid, &start) &&
	       collections < (time_by(CLOCK_BOOTTIME) - start) / NS_PER_SECOND;
}

// A census that was never taken says that there had been none at the time 0, which is true.
static struct v8_census census_before(const struct v8_isolate *isolate, uint64_t time)
{
	for (size_t i = 0; i < ARRAY_SIZE(isolate->censuses); i++)
		if (isolate->censuses[i].time <= time)
			return isolate->censuses[i];
	return (struct v8_census){ 0 };
}

// The count rises as a collection starts. An unknown one gives the era 0.
uint64_t v8_era_of(struct v8_isolate *isolate, uint64_t time, bool runs_javascript)
{
	uint64_t era = isolate->censuses->collections + 1;
	if (!isolate->scripts.count || census_before(isolate, time).collections + 1 != era)
		return 0;
	isolate->settled = runs_javascript ? era : isolate->settled;
	return isolate->settled == era ? era : 0;
}

// Just after attaching, earlier collections are unknown. Calm is then only likely, if the process
// collects seldom, and new code is named only if the frame's closure agrees.
enum v8_calm v8_calm_since(const struct v8_isolate *isolate, struct v8_heap *heap, uint64_t time)
{
	struct v8_census then = census_before(isolate, time);
	uint64_t collections = isolate->root ? count_collections(isolate, heap) : UNKNOWN_COUNT;
	if (collections != UNKNOWN_COUNT && collections == then.collections)
		return V8_CALM;
	return !then.time && collects_seldom(heap->process, collections) ? V8_LIKELY_CALM
									 : V8_NOT_CALM;
}
