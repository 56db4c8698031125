// Naming a batch of addresses: sorted, so that each thread stays within few units of debug
// information, and then handed out in the caller's order.
#include "symbolize/symbolize.h"
#include "api/symbolizer.h"
#include "base/limits.h"
#include "base/sorted.h"

#define ADDRESSES_PER_ROUND (1 << 17) // bounds the memory that a batch takes
#define ADDRESSES_PER_JOB 1024
#define PREFETCH_DISTANCE ((size_t)4)

struct request {
	uint64_t address;
	size_t index;
};

struct answer {
	const char *module;
	struct binary *binary;
	uint64_t module_address, symbol_offset;
	const char *generated;		   // the name of JIT code
	uint32_t first_frame, frame_count; // among those of its job
};

struct job_frames {
	VEC(struct unspool_source_frame);
};

struct round {
	struct unspool_symbolizer *symbolizer;
	size_t count, job_count;
	struct request *requests; // by address
	struct answer *answers;	  // likewise
	uint32_t *ranks;	  // where each of the caller's addresses is among those
	struct job_frames *frames;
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

// Leaves a frame in `symbolized` for whatever is known.
static void describe(const struct unspool_symbolizer *symbolizer, struct answer *answer,
		     struct symbolized *symbolized)
{
	uint64_t address = answer->module_address;
	symbolized->symbol.name = answer->generated;
	symbolized->has_plain_names = answer->generated;
	if (answer->binary) {
		binary_symbolize(answer->binary, address, detail_of(symbolizer), symbolized);
		drop_unreached_symbol(answer->binary, address, &symbolized->symbol);
		if (!symbolized->symbol.name && !symbolized->frame_count &&
		    !binary_symbol_at(answer->binary, SYMBOLS_OF_DATA, address,
				      &symbolized->symbol))
			return;
		answer->symbol_offset =
			symbolized->symbol.name ? address - symbolized->symbol.start : 0;
	}
	if (symbolized->symbol.name && !symbolized->frame_count)
		symbolized->frames[symbolized->frame_count++] = (struct source_frame){ 0 };
}

static void look_up(struct unspool_symbolizer *symbolizer, struct answer *answer,
		    struct job_frames *frames, struct name_cache *cache)
{
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources };
	describe(symbolizer, answer, &symbolized);
	if (!vec_reserve(frames, symbolized.frame_count))
		return;
	answer->first_frame = frames->count;
	answer->frame_count = symbolized.frame_count;
	for (size_t i = 0; i < symbolized.frame_count; i++) {
		const char *name = symbolized_name(&symbolized, i);
		if (symbolized.decoded_name && i + 1 == symbolized.frame_count &&
		    style_of(symbolizer) != DEMANGLE_NOT)
			name = symbolized.decoded_name;
		else if (name && !symbolized.has_plain_names)
			name = demangled(symbolizer, cache, answer->module, name);
		frames->at[frames->count++] =
			(struct unspool_source_frame){ name, sources[i].file, sources[i].line,
						       sources[i].column,
						       sources[i].discriminator };
	}
}

static void run_job(void *context, size_t job, unsigned thread)
{
	struct round *round = context;
	size_t end = MIN((job + 1) * ADDRESSES_PER_JOB, round->count);
	for (size_t i = job * ADDRESSES_PER_JOB; i < end; i++)
		look_up(round->symbolizer, &round->answers[i], &round->frames[job],
			&round->symbolizer->caches[thread]);
}

static struct answer locate(struct unspool_symbolizer *symbolizer, uint64_t address)
{
	if (symbolizer->binary)
		return (struct answer){ binary_elf(symbolizer->binary)->path, symbolizer->binary,
					address };
	struct live_place symbolized = live_process_locate(&symbolizer->process, address);
	return (struct answer){ symbolized.path, symbolized.binary, symbolized.address,
				symbolized.generated.name ? address - symbolized.generated.start
							  : 0,
				symbolized.generated.name };
}

static struct unspool_error *answer_all(struct round *round, const uint64_t *addresses)
{
	struct unspool_symbolizer *symbolizer = round->symbolizer;
	round->job_count = (round->count + ADDRESSES_PER_JOB - 1) / ADDRESSES_PER_JOB;
	TRY_ALLOC(round->requests = NEW_ARRAY(struct request, round->count));
	TRY_ALLOC(round->answers = NEW_ARRAY(struct answer, round->count));
	TRY_ALLOC(round->frames = NEW_ARRAY(struct job_frames, round->job_count));
	TRY_ALLOC(round->ranks = NEW_ARRAY(uint32_t, round->count));
	for (size_t i = 0; i < round->count; i++)
		round->requests[i] = (struct request){ addresses[i], i };
	TRY_ALLOC(sort_by_key(round->requests, round->count, sizeof *round->requests));
	for (size_t i = 0; i < round->count; i++) {
		round->ranks[round->requests[i].index] = i;
		round->answers[i] = locate(symbolizer, round->requests[i].address);
	}
	if (round->job_count == 1) {
		run_job(round, 0, 0);
	} else {
		if (!symbolizer->pool)
			symbolizer->pool =
				pool_new(MIN(symbolizer->options.threads, LIMIT_THREADS));
		TRY_ALLOC(symbolizer->pool);
		pool_for_each(symbolizer->pool, round->job_count, run_job, round);
	}
	return error_for_caller(NULL);
}

static void round_free(struct round *round)
{
	for (size_t job = 0; round->frames && job < round->job_count; job++)
		vec_free(&round->frames[job]);
	free(round->frames);
	free(round->ranks);
	free(round->answers);
	free(round->requests);
}

static const struct unspool_source_frame *frames_of(const struct round *round, size_t index)
{
	uint32_t rank = round->ranks[index];
	const struct answer *answer = &round->answers[rank];
	return answer->frame_count
		       ? &round->frames[rank / ADDRESSES_PER_JOB].at[answer->first_frame]
		       : NULL;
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
		// The caller's order jumps all over ours.
		if (i + 2 * PREFETCH_DISTANCE < round.count) {
			__builtin_prefetch(
				&round.answers[round.ranks[i + 2 * PREFETCH_DISTANCE]].first_frame);
			__builtin_prefetch(frames_of(&round, i + PREFETCH_DISTANCE));
		}
		const struct answer *answer = &round.answers[round.ranks[i]];
		for (size_t frame = 0; frame < answer->frame_count; frame++)
			frames[frame] = frames_of(&round, i) + frame;
		struct unspool_place symbolized = {
			.index = first + i,
			.address = batch->addresses[first + i],
			.module = answer->module,
			.module_address = answer->module_address,
			.symbol_offset = answer->symbol_offset,
			.frames = frames,
			.frame_count = answer->frame_count,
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
