// Naming a batch of addresses: sorted, so that each thread stays within few units of debug
// information, and then handed out in the caller's order.
#include "symbolize/symbolize.h"
#include "api/symbolizer.h"
#include "base/limits.h"
#include "base/sorted.h"

#define ADDRESSES_PER_ROUND (1 << 17) // bounds the memory that a batch takes
#define MIN_ADDRESSES_PER_JOB 32
#define MIN_ADDRESSES_FOR_THREADS 256
#define PREFETCH_DISTANCE ((size_t)8)

struct request {
	uint64_t address;
	size_t index; // in the round
};

struct answer {
	const char *module;
	uint64_t module_address, symbol_offset;
	struct unspool_source_frame innermost;
	const struct callers *callers; // NULL if there is no frame at all
};

// The frames after the innermost. Neighbouring addresses often have the same.
struct callers {
	size_t count;
	struct unspool_source_frame frames[];
};

struct round {
	struct unspool_symbolizer *symbolizer;
	size_t count;
	struct request *requests;  // by address
	struct live_place *places; // likewise, but only in a process
	struct answer *answers;	   // in the caller's order
	VEC(size_t) job_starts;	   // among the requests, and then their end
};

// A run of requests, on one thread.
struct job_state {
	const struct unspool_symbolizer *symbolizer;
	struct name_cache *cache;
	const struct callers *last_callers;
	struct binary_memo memo;
};

static unsigned detail_of(const struct unspool_symbolizer *symbolizer)
{
	uint64_t flags = symbolizer->options.flags;
	return (flags & UNSPOOL_SYMBOLIZER_NO_INLINE ? 0 : DETAIL_INLINES) |
	       (flags & UNSPOOL_SYMBOLIZER_NO_LINES ? 0 : DETAIL_LINES);
}

static enum demangle_style style_of(const struct unspool_symbolizer *symbolizer)
{
	uint64_t flags = symbolizer->options.flags;
	if (flags & UNSPOOL_SYMBOLIZER_NO_DEMANGLE)
		return DEMANGLE_NOT;
	return flags & UNSPOOL_SYMBOLIZER_PARAMETERS ? DEMANGLE_FULL : DEMANGLE_SHORT;
}

static const char *demangled(const struct unspool_symbolizer *symbolizer, struct name_cache *cache,
			     const char *path, const char *symbol)
{
	uint64_t hash = hash_u64((uintptr_t)symbol);
	table_for_each_match(index, &cache->table, hash)
		if (cache->names.at[index].symbol == symbol)
			return cache->names.at[index].name;
	cache->scratch.size = 0;
	finder_demangle(symbolizer->finder, path, symbol, style_of(symbolizer), &cache->scratch);
	const char *name = text_string(&cache->scratch);
	// Even a name that is unchanged is copied, so that its page of a huge file can go.
	name = name ? arena_copy_string(&cache->arena, name) : NULL;
	struct cached_name entry = { symbol, name };
	return table_push(&cache->table, hash, &cache->names, entry) == NONE ? NULL : name;
}

// Leaves a frame in `symbolized` for whatever is known. Returns the offset in the symbol.
static uint64_t describe(const struct unspool_symbolizer *symbolizer,
			 const struct live_place *place, uint64_t address,
			 struct symbolized *symbolized)
{
	struct symbol *symbol = &symbolized->symbol;
	*symbol = place->generated;
	symbolized->has_plain_names = symbol->name;
	if (place->binary) {
		address = place->address;
		binary_symbolize(place->binary, address, detail_of(symbolizer), symbolized);
		drop_unreached_symbol(place->binary, address, symbol);
		if (!symbol->name && !symbolized->frame_count &&
		    !binary_symbol_at(place->binary, SYMBOLS_OF_DATA, address, symbol))
			return 0;
	}
	if (symbol->name && !symbolized->frame_count)
		symbolized->frames[symbolized->frame_count++] = (struct source_frame){ 0 };
	return symbol->name ? address - symbol->start : 0;
}

static inline struct unspool_source_frame
public_frame(struct job_state *job, const char *path, const struct symbolized *symbolized, size_t i)
{
	const char *name = symbolized_name(symbolized, i);
	if (symbolized->decoded_name && i + 1 == symbolized->frame_count &&
	    style_of(job->symbolizer) != DEMANGLE_NOT)
		name = symbolized->decoded_name;
	else if (name && !symbolized->has_plain_names)
		name = demangled(job->symbolizer, job->cache, path, name);
	const struct source_frame *source = &symbolized->frames[i];
	return (struct unspool_source_frame){ name, source->file, source->line, source->column,
					      source->discriminator };
}

static bool are_same_callers(const struct callers *callers,
			     const struct unspool_source_frame *frames, size_t count)
{
	bool are_same = callers && callers->count == count;
	for (size_t i = 0; are_same && i < count; i++) {
		const struct unspool_source_frame *a = &callers->frames[i], *b = &frames[i];
		are_same = a->name == b->name && a->file == b->file && a->line == b->line &&
			   a->column == b->column && a->discriminator == b->discriminator;
	}
	return are_same;
}

// NULL if memory ran out.
static const struct callers *keep_callers(struct job_state *job,
					  const struct unspool_source_frame *frames, size_t count)
{
	static const struct callers none;
	if (!count)
		return &none;
	if (are_same_callers(job->last_callers, frames, count))
		return job->last_callers;
	struct callers *callers =
		arena_alloc(&job->cache->callers, sizeof *callers + count * sizeof *frames);
	if (callers) {
		callers->count = count;
		memcpy(callers->frames, frames, count * sizeof *frames);
	}
	return job->last_callers = callers;
}

static struct answer look_up(struct job_state *job, const struct live_place *place,
			     uint64_t address)
{
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources, .memo = &job->memo };
	struct answer answer = { place->path, place->address,
				 describe(job->symbolizer, place, address, &symbolized) };
	if (!symbolized.frame_count)
		return answer;
	struct unspool_source_frame frames[LIMIT_INLINE_DEPTH];
	for (size_t i = 0; i < symbolized.frame_count; i++)
		frames[i] = public_frame(job, place->path, &symbolized, i);
	answer.innermost = frames[0];
	answer.callers = keep_callers(job, frames + 1, symbolized.frame_count - 1);
	return answer;
}

static void run_job(void *context, size_t index, unsigned thread)
{
	struct round *round = context;
	struct unspool_symbolizer *symbolizer = round->symbolizer;
	struct job_state job = { symbolizer, &symbolizer->caches[thread] };
	struct live_place in_file = { .binary = symbolizer->binary };
	in_file.path = in_file.binary ? binary_elf(in_file.binary)->path : NULL;
	size_t end = round->job_starts.at[index + 1];
	for (size_t i = round->job_starts.at[index]; i < end; i++) {
		const struct request *request = &round->requests[i];
		if (i + PREFETCH_DISTANCE < end)
			prefetch_range(&round->answers[request[PREFETCH_DISTANCE].index],
				       2 * CACHE_LINE);
		in_file.address = request->address;
		round->answers[request->index] = look_up(
			&job, round->places ? &round->places[i] : &in_file, request->address);
	}
}

// Threads in the same unit wait for each other's tables, so the first jobs are long, which keeps
// them apart. The last are short, so that all threads end together.
static bool divide_into_jobs(struct round *round, unsigned threads)
{
	for (size_t start = 0; start < round->count;) {
		if (!vec_push(&round->job_starts, start))
			return false;
		start += MAX((round->count - start) / (4 * (size_t)threads), MIN_ADDRESSES_PER_JOB);
	}
	return vec_push(&round->job_starts, round->count);
}

static struct unspool_error *sort_requests(struct round *round, const uint64_t *addresses)
{
	struct unspool_symbolizer *symbolizer = round->symbolizer;
	TRY_ALLOC(round->requests = memory_resize(NULL, round->count, sizeof *round->requests));
	for (size_t i = 0; i < round->count; i++)
		round->requests[i] = (struct request){ addresses[i], i };
	TRY_ALLOC(sort_by_key(round->requests, round->count, sizeof *round->requests));
	if (symbolizer->binary)
		return NULL;
	TRY_ALLOC(round->places = NEW_ARRAY(struct live_place, round->count));
	for (size_t i = 0; i < round->count; i++)
		round->places[i] =
			live_process_locate(&symbolizer->process, round->requests[i].address);
	return NULL;
}

static void prepare_file(void *context)
{
	const struct unspool_symbolizer *symbolizer = context;
	binary_prepare(symbolizer->binary, detail_of(symbolizer));
}

// False if memory ran out.
static bool start_threads(struct unspool_symbolizer *symbolizer)
{
	if (symbolizer->pool)
		return true;
	symbolizer->pool = pool_new(MIN(symbolizer->options.threads, LIMIT_THREADS));
	if (symbolizer->pool && symbolizer->binary)
		pool_hint(symbolizer->pool, prepare_file, symbolizer);
	return symbolizer->pool;
}

static struct unspool_error *answer_all(struct round *round, const uint64_t *addresses)
{
	struct unspool_symbolizer *symbolizer = round->symbolizer;
	bool uses_threads = round->count >= MIN_ADDRESSES_FOR_THREADS ||
			    (symbolizer->binary &&
			     binary_is_slow_to_prepare(symbolizer->binary, detail_of(symbolizer)));
	TRY_ALLOC(!uses_threads || start_threads(symbolizer));
	TRY(sort_requests(round, addresses));
	TRY_ALLOC(round->answers = memory_resize(NULL, round->count, sizeof *round->answers));
	TRY_ALLOC(divide_into_jobs(round, uses_threads ? pool_threads(symbolizer->pool) : 1));
	size_t job_count = round->job_starts.count - 1;
	if (uses_threads)
		pool_for_each(symbolizer->pool, job_count, run_job, round);
	else
		for (size_t i = 0; i < job_count; i++)
			run_job(round, i, 0);
	return error_for_caller(NULL);
}

static void round_free(struct round *round)
{
	if (round->symbolizer->pool)
		pool_end_hints(round->symbolizer->pool);
	for (size_t i = 0; i < LIMIT_THREADS; i++)
		arena_free(&round->symbolizer->caches[i].callers);
	vec_free(&round->job_starts);
	free(round->answers);
	free(round->places);
	free(round->requests);
}

struct batch {
	const uint64_t *addresses;
	size_t count;
	int (*each)(void *context, const struct unspool_place *symbolized);
	void *context;
};

static struct unspool_error *run_round(struct unspool_symbolizer *symbolizer,
				       const struct batch *batch, size_t first)
{
	CLEANUP(round_free)
	struct round round = { symbolizer, MIN(batch->count - first, ADDRESSES_PER_ROUND) };
	TRY(answer_all(&round, batch->addresses + first));
	const struct unspool_source_frame *frames[LIMIT_INLINE_DEPTH];
	for (size_t i = 0; i < round.count; i++) {
		const struct answer *answer = &round.answers[i];
		if (i + PREFETCH_DISTANCE < round.count)
			prefetch_range(answer[PREFETCH_DISTANCE].callers, 2 * CACHE_LINE);
		size_t frame_count = answer->callers ? 1 + answer->callers->count : 0;
		frames[0] = &answer->innermost;
		for (size_t frame = 1; frame < frame_count; frame++)
			frames[frame] = &answer->callers->frames[frame - 1];
		struct unspool_place symbolized = {
			.index = first + i,
			.address = batch->addresses[first + i],
			.module = answer->module,
			.module_address = answer->module_address,
			.symbol_offset = answer->symbol_offset,
			.frames = frames,
			.frame_count = frame_count,
		};
		if (batch->each(batch->context, &symbolized))
			return error_new(UNSPOOL_ERROR_STOPPED, "stopped by the caller");
	}
	return NULL;
}

struct unspool_error *
unspool_symbolize(struct unspool_symbolizer *symbolizer, const uint64_t *addresses, size_t count,
		  int (*each)(void *context, const struct unspool_place *symbolized), void *context)
{
	struct batch batch = { addresses, count, each, context };
	struct unspool_error *error = NULL;
	if (!symbolizer->binary)
		live_process_update(&symbolizer->process);
	for (size_t first = 0; !error && first < count; first += ADDRESSES_PER_ROUND)
		error = run_round(symbolizer, &batch, first);
	return symbolizer_finish_call(symbolizer, error);
}
