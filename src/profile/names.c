#include "profile/names.h"

#include "base/limits.h"
#include "base/sorted.h"
#include "base/waiting.h"
#include "profile/folded.h"
#include "profile/functions.h"
#include "profile/matcher.h"
#include "symbolize/returns.h"
#include "symbolize/symbolize.h"

#define FRAMES_PER_JOB 128
#define MANGLED_NAMES_PER_JOB 64

// A function as some file describes it. Its strings are known by their addresses, which spares
// reading them for every frame.
struct mangled_name {
	struct sighting sighting; // It has no `name` yet, unless its binary has decoded it.
	uint32_t module;
	uint32_t function; // NONE until it is demangled
};

struct found_location {
	struct sighting sighting; // Its symbol is NULL if it has no name.
	const char *file;
	uint32_t line;
};

// A frame to name. Sorting by place keeps each job within few units of debug information.
struct wanted_frame {
	uint64_t symbolized;
	uint32_t frame, location_count;
};

struct lookup_job {
	VEC(struct found_location) found; // of its frames, one after another
};

struct update {
	struct names *names;
	const struct stacks *stacks;
	const struct modules *modules;
	VEC(struct wanted_frame) wanted;
	struct lookup_job *jobs;
	size_t job_count;
	size_t first_mangled_name;
	atomic_bool is_cancelled; // Only the calling thread can tell, and it tells the others.
	struct text *demangled;	  // for each job, its names with a NUL after each
};

// A kernel's list does not say which symbols are static. Other tools' profiles may not even say
// where a function starts, and then each of its places is a symbol of one byte.
static bool may_have_namesakes(const struct module *module, const struct symbol *symbol)
{
	bool is_kernel =
		module->kind == MODULE_KERNEL_IMAGE || module->kind == MODULE_KERNEL_MODULE;
	return symbol->flags & SYMBOL_LOCAL || (is_kernel && symbol->end != symbol->start + 1);
}

// What debug information says of the definition comes before what the symbol does.
// A decoded name has lost what tells its namesakes apart.
static void add_symbol(const struct module *module, const struct symbolized *symbolized,
		       struct sighting *sighting)
{
	const struct symbol *symbol = &symbolized->symbol;
	bool is_defined = !(sighting->flags & FUNCTION_VAGUE);
	bool is_local = may_have_namesakes(module, symbol) || symbolized->decoded_name;
	if (symbol->flags & SYMBOL_FOLDED)
		sighting->flags |= FUNCTION_FOLDED;
	if (!is_defined)
		sighting->file = symbol->file;
	if (is_local && is_part_of_function(symbol->name))
		return;
	sighting->flags &= ~FUNCTION_VAGUE;
	if (is_local && (sighting->file || !is_defined))
		sighting->start = symbol->start;
}

static struct sighting sighting_of(const struct names *names, const struct module *module,
				   const struct symbolized *symbolized, size_t frame)
{
	const struct source_frame *source = &symbolized->frames[frame];
	const struct definition *definition = &source->definition;
	bool is_plain = symbolized->has_plain_names || names->style == DEMANGLE_NOT;
	struct sighting sighting = {
		.symbol = symbolized_name(symbolized, frame),
		.file = definition->file,
		.line = definition->line,
		.column = definition->column,
		.flags = (is_plain ? FUNCTION_PLAIN : 0) |
			 (definition->file || definition->is_external ? 0 : FUNCTION_VAGUE),
	};
	if (sighting.symbol && sighting.symbol == symbolized->symbol.name &&
	    frame + 1 == symbolized->frame_count) {
		bool is_same = source->linkage_name && is_mangled(source->linkage_name);
		if (!is_same && names->detail & DETAIL_INLINES)
			sighting.source_name = definition->name ? definition->name : source->name;
		if (names->style != DEMANGLE_NOT)
			sighting.name = symbolized->decoded_name;
		add_symbol(module, symbolized, &sighting);
	} else {
		sighting.flags |= FUNCTION_ONLY_INLINED;
		if (sighting.symbol && definition->name) {
			sighting.symbol = definition->name;
			sighting.flags |= FUNCTION_PLAIN;
		}
	}
	return sighting;
}

// Leaves at least one source frame.
static void reduce(const struct names *names, struct symbolized *symbolized)
{
	symbolized_reduce(symbolized, names->detail);
	if (!symbolized->frame_count)
		symbolized->frames[symbolized->frame_count++] = (struct source_frame){ 0 };
}

static void add_name(const struct names *names, const struct module *module,
		     const struct sighting *sighting, struct text *out)
{
	if (sighting->name)
		text_add_string(out, sighting->name);
	else
		module_demangle(module, sighting->symbol,
				sighting->flags & FUNCTION_PLAIN ? DEMANGLE_NOT : names->style,
				out);
	if (sighting->flags & FUNCTION_FOLDED)
		text_add_string(out, FOLDED_MARK);
}

uint32_t names_add_function(struct names *names, const struct module *module,
			    struct symbolized *symbolized)
{
	reduce(names, symbolized);
	struct sighting sighting =
		sighting_of(names, module, symbolized, symbolized->frame_count - 1);
	CLEANUP(text_free) struct text name = { 0 };
	sighting.start = 0; // Its namesakes may start there too.
	sighting.symbol = sighting.symbol ? sighting.symbol : "";
	add_name(names, module, &sighting, &name);
	sighting.name = text_string(&name);
	return sighting.name ? functions_add(names, module, &sighting) : NONE;
}

static uint32_t look_up(struct update *update, uint32_t index, struct lookup_job *job,
			struct binary_memo *memo)
{
	const struct stack_frame *frame = &update->stacks->frames.at[index];
	if (frame->module == MODULE_ID_MARKER) {
		struct found_location marker = { .sighting.symbol = marker_label(frame->offset) };
		return marker.sighting.symbol && vec_push(&job->found, marker);
	}
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources, .memo = memo };
	struct module *module = update->modules->all.at[frame->module];
	symbolize_frame(module, frame->offset, frame->flags, &symbolized);
	struct frame_match match = matcher_find(update->names->matcher, frame);
	frame_match_hide(&match, &symbolized);
	reduce(update->names, &symbolized);
	update->names->frames.at[index].symbol_offset =
		symbolized.symbol.name || symbolized.symbol.flags & SYMBOL_NAMELESS
			? symbolized.symbol.start
			: frame->offset;
	uint32_t count = 0;
	for (size_t i = frame->flags & FRAME_ENTRY ? symbolized.frame_count - 1 : 0;
	     i < symbolized.frame_count; i++) {
		struct found_location found = { sighting_of(update->names, module, &symbolized, i),
						sources[i].file, sources[i].line };
		if (frame->flags & FRAME_SYMBOLIC && symbolized.has_plain_names)
			found.sighting.flags |= FUNCTION_OF_RUNTIME;
		if (found.sighting.symbol || i + 1 == symbolized.frame_count)
			count += vec_push(&job->found, found);
	}
	return count;
}

// The kernel is among the first modules, and a worker may still be reading its symbols. So the jobs
// are taken from the last, and the rest is done in the meantime.
static void run_lookup_job(void *context, size_t turn, unsigned thread)
{
	(void)thread;
	struct update *update = context;
	size_t job = update->job_count - 1 - turn;
	if (waiting_is_cancelled())
		update->is_cancelled = true;
	struct binary_memo memo = { 0 };
	size_t end = MIN((job + 1) * FRAMES_PER_JOB, update->wanted.count);
	for (size_t i = job * FRAMES_PER_JOB; i < end && !update->is_cancelled; i++)
		update->wanted.at[i].location_count =
			look_up(update, update->wanted.at[i].frame, &update->jobs[job], &memo);
}

static bool list_new_frames(struct update *update)
{
	struct names *names = update->names;
	size_t count = update->stacks->frames.count - names->frames.count;
	if (!vec_reserve(&names->frames, count) || !vec_reserve(&update->wanted, count))
		return false;
	for (; count; count--) {
		const struct stack_frame *frame = &update->stacks->frames.at[names->frames.count];
		returns_weigh(update->modules->all.at[frame->module], frame->offset, frame->flags);
		uint64_t symbolized =
			(uint64_t)frame->module << 32 | (uint32_t)(frame->offset >> 8);
		update->wanted.at[update->wanted.count++] =
			(struct wanted_frame){ symbolized, .frame = names->frames.count };
		names->frames.at[names->frames.count++] = (struct frame_names){ 0 };
	}
	update->job_count = (update->wanted.count + FRAMES_PER_JOB - 1) / FRAMES_PER_JOB;
	update->jobs = NEW_ARRAY(struct lookup_job, update->job_count);
	return update->jobs && vec_sort_by_key(&update->wanted);
}

static bool are_alike(const struct sighting *a, const struct sighting *b)
{
	return a->symbol == b->symbol && a->name == b->name && a->source_name == b->source_name &&
	       a->file == b->file && a->line == b->line && a->column == b->column &&
	       a->start == b->start && a->flags == b->flags;
}

static uint32_t add_mangled_name(struct names *names, const struct sighting *sighting,
				 uint32_t module)
{
	uint64_t hash =
		hash_mix((uintptr_t)sighting->symbol + sighting->start, (uint64_t)module << 48);
	hash = hash_mix(hash + sighting->line, (uintptr_t)sighting->file);
	table_for_each_match(index, &names->mangled_name_table, hash)
		if (are_alike(&names->mangled_names.at[index].sighting, sighting) &&
		    names->mangled_names.at[index].module == module)
			return index;
	return table_push(&names->mangled_name_table, hash, &names->mangled_names,
			  (struct mangled_name){ *sighting, module, NONE });
}

// It is called by where its function starts, if unwind rules say that.
static uint32_t add_unnamed(struct update *update, uint32_t number, struct text *name)
{
	const struct stack_frame *frame = &update->stacks->frames.at[number];
	const struct module *module = update->modules->all.at[frame->module];
	uint64_t offset = update->names->frames.at[number].symbol_offset;
	name->size = 0;
	text_add_string(name, module->label);
	bool is_zero_filled = frame->flags & FRAME_DATA && module->kind == MODULE_FILE &&
			      offset - ZERO_FILLED_OFFSET < ZERO_FILLED_OFFSET;
	if (!(frame->flags & FRAME_SYMBOLIC)) {
		text_add_string(name, "+0x");
		text_add_hex(name, offset - (is_zero_filled ? ZERO_FILLED_OFFSET : 0));
	}
	struct sighting sighting = { text_string(name),
				     .flags = FUNCTION_UNNAMED | FUNCTION_PLAIN };
	return sighting.name ? functions_add(update->names, module, &sighting) : NONE;
}

// Until the names are demangled, a named location holds its mangled name, marked by this bit.
#define IS_MANGLED_NAME (UINT32_C(1) << 31)

static bool add_locations(struct update *update)
{
	struct names *names = update->names;
	CLEANUP(text_free) struct text scratch = { 0 };
	size_t next = 0;
	for (size_t i = 0; i < update->wanted.count; i++) {
		struct wanted_frame wanted = update->wanted.at[i];
		const struct stack_frame *frame = &update->stacks->frames.at[wanted.frame];
		next = i % FRAMES_PER_JOB ? next : 0;
		names->frames.at[wanted.frame].first = names->locations.count;
		names->frames.at[wanted.frame].count = wanted.location_count;
		for (uint32_t left = wanted.location_count; left--;) {
			struct found_location found =
				update->jobs[i / FRAMES_PER_JOB].found.at[next++];
			uint32_t function =
				found.sighting.symbol
					? add_mangled_name(names, &found.sighting, frame->module) |
						  IS_MANGLED_NAME
					: add_unnamed(update, wanted.frame, &scratch);
			if (function == NONE ||
			    !vec_push(&names->locations, (struct location){ function, found.line,
									    found.file, left > 0 }))
				return false;
		}
	}
	return true;
}

static void run_demangle_job(void *context, size_t job, unsigned thread)
{
	(void)thread;
	struct update *update = context;
	const struct names *names = update->names;
	size_t first = update->first_mangled_name + job * MANGLED_NAMES_PER_JOB;
	for (size_t i = first; i < MIN(first + MANGLED_NAMES_PER_JOB, names->mangled_names.count);
	     i++) {
		const struct mangled_name *mangled_name = &names->mangled_names.at[i];
		add_name(names, update->modules->all.at[mangled_name->module],
			 &mangled_name->sighting, &update->demangled[job]);
		text_add_char(&update->demangled[job], '\0');
	}
}

static bool add_demangled(struct update *update, size_t job, bool are_vague)
{
	struct names *names = update->names;
	const char *name = text_string(&update->demangled[job]);
	size_t first = update->first_mangled_name + job * MANGLED_NAMES_PER_JOB;
	for (size_t i = first;
	     name && i < MIN(first + MANGLED_NAMES_PER_JOB, names->mangled_names.count); i++) {
		struct mangled_name *mangled_name = &names->mangled_names.at[i];
		struct sighting sighting = mangled_name->sighting;
		sighting.name = name;
		name += strlen(name) + 1;
		if (are_vague != !!(sighting.flags & FUNCTION_VAGUE))
			continue;
		mangled_name->function = functions_add(
			names, update->modules->all.at[mangled_name->module], &sighting);
		if (mangled_name->function == NONE)
			return false;
	}
	return name;
}

static bool demangle_new_mangled_names(struct update *update, struct pool *pool)
{
	size_t count = update->names->mangled_names.count - update->first_mangled_name;
	size_t jobs = (count + MANGLED_NAMES_PER_JOB - 1) / MANGLED_NAMES_PER_JOB;
	AUTO_FREE struct text *demangled = update->demangled = NEW_ARRAY(struct text, jobs);
	if (!demangled)
		return false;
	pool_for_each(pool, jobs, run_demangle_job, update);
	bool is_done = true;
	// The vague ones come last, when the functions that they may belong to are known.
	for (size_t job = 0; job < jobs; job++)
		is_done = is_done && add_demangled(update, job, false);
	for (size_t job = 0; job < jobs; job++) {
		is_done = is_done && add_demangled(update, job, true);
		text_free(&demangled[job]);
	}
	return is_done;
}

static void update_free(struct update *update)
{
	for (size_t i = 0; update->jobs && i < update->job_count; i++)
		vec_free(&update->jobs[i].found);
	free(update->jobs);
	vec_free(&update->wanted);
}

static bool name_new_frames(struct names *names, const struct stacks *stacks,
			    const struct modules *modules, struct pool *pool)
{
	CLEANUP(update_free)
	struct update update = { names, stacks, modules,
				 .first_mangled_name = names->mangled_names.count };
	size_t first_location = names->locations.count;
	if (!list_new_frames(&update))
		return false;
	pool_for_each(pool, update.job_count, run_lookup_job, &update);
	if (memory_failure() || update.is_cancelled || !add_locations(&update) ||
	    !demangle_new_mangled_names(&update, pool))
		return false;
	for (size_t i = first_location; i < names->locations.count; i++) {
		uint32_t *function = &names->locations.at[i].function;
		if (*function & IS_MANGLED_NAME)
			*function = names->mangled_names.at[*function & ~IS_MANGLED_NAME].function;
	}
	return true;
}

bool names_update(struct names *names, struct stacks *stacks, const struct modules *modules,
		  struct pool *pool)
{
	return (names->frames.count == stacks->frames.count ||
		name_new_frames(names, stacks, modules, pool)) &&
	       folded_name_by_callers(names, stacks, modules);
}

bool names_copy_frame(struct names *names, const struct names *from, uint32_t frame)
{
	struct frame_names named = from->frames.at[frame];
	const struct location *locations = from->locations.at;
	uint32_t first = names->locations.count;
	for (uint32_t i = named.first; i < named.first + named.count; i++) {
		struct location location = locations[i];
		location.function = functions_copy(names, from, location.function);
		if (location.function == NONE || !vec_push(&names->locations, location))
			return false;
	}
	named.first = first;
	return vec_push(&names->frames, named);
}

bool names_detach(struct names *names)
{
	vec_free(&names->mangled_names);
	table_free(&names->mangled_name_table);
	vec_for_each(function, &names->functions)
		if (!(function->symbol = strings_intern(&names->strings, function->symbol)))
			return false;
	vec_for_each(location, &names->locations)
		if (location->file &&
		    !(location->file = strings_intern(&names->strings, location->file)))
			return false;
	return true;
}

void names_free(struct names *names)
{
	strings_free(&names->strings);
	vec_free(&names->functions);
	vec_free(&names->locations);
	vec_free(&names->frames);
	vec_free(&names->mangled_names);
	vec_free(&names->folded_calls);
	vec_free(&names->unfolded_frames);
	table_free(&names->folded_call_table);
	table_free(&names->unfolded_frame_table);
	table_free(&names->function_table);
	table_free(&names->mangled_name_table);
}
