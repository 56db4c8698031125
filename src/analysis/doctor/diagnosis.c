#include "analysis/doctor/diagnosis.h"

#include <math.h>

#include "symbolize/symbolize.h"

#define NO_CAUSE CAUSE_COUNT

// What a frame does to every stack that it is in.
enum flaw {
	FLAW_TRUNCATED = 1 << 0,
	FLAW_NO_STACK = 1 << 1,
	FLAW_STITCHED = 1 << 2,
	FLAW_STRIPPED = 1 << 3, // no name, but its file is at hand
	FLAW_UNNAMED = 1 << 4,	// no name, for any other reason
	FLAWS_OF_NAMES = FLAW_STRIPPED | FLAW_UNNAMED,
};

struct verdict {
	uint8_t flaws, cause;
};

struct examination {
	const struct profile *profile;
	struct verdict *frames;
	uint8_t *stack_flaws; // for each node
};

static enum cause cause_of_end(enum stack_end end)
{
	static const uint8_t causes[MARKER_COUNT] = {
		[END_DEPTH_LIMIT] = CAUSE_DEPTH_LIMIT,
		[END_DUMP_TOO_SMALL] = CAUSE_DUMP_TOO_SMALL,
		[END_STACK_UNREADABLE] = CAUSE_STACK_UNREADABLE,
		[END_ALTERNATE_STACK] = CAUSE_ALTERNATE_STACK,
		[END_SWITCHED_STACK] = CAUSE_SWITCHED_STACK,
		[END_NO_MAP] = CAUSE_NO_MAP,
		[END_BINARY_MISSING] = CAUSE_BINARY_MISSING,
		[END_BINARY_CHANGED] = CAUSE_BINARY_CHANGED,
		[END_NO_RULES] = CAUSE_NO_RULES,
		[END_BAD_RULES] = CAUSE_BAD_RULES,
		[END_UNSUPPORTED_ARCH] = CAUSE_UNSUPPORTED_ARCH,
		[END_NO_FRAME_POINTER] = CAUSE_NO_FRAME_POINTER,
		[END_IN_EXEC] = CAUSE_IN_EXEC,
		[END_UNEXPLAINED] = CAUSE_MISSING_IN_INPUT,
		[END_UNSAMPLED] = CAUSE_UNSAMPLED,
		[END_GAP] = CAUSE_RECORDS_LOST,
	};
	return causes[end];
}

static struct verdict judge_marker(uint64_t marker)
{
	if (marker == END_NO_STACK)
		return (struct verdict){ FLAW_NO_STACK, CAUSE_NO_STACKS };
	if (marker == MARKER_SKIPPED)
		return (struct verdict){ FLAW_TRUNCATED, CAUSE_NO_FRAME_POINTER };
	if (stack_end_is_truncated(marker))
		return (struct verdict){ FLAW_TRUNCATED, cause_of_end(marker) };
	return (struct verdict){ marker == MARKER_STITCHED ? FLAW_STITCHED : 0, NO_CAUSE };
}

static enum cause why_unnamed(struct module *module)
{
	static const uint8_t causes[] = {
		[GAP_NO_MAP] = CAUSE_NO_MAP,
		[GAP_BINARY_MISSING] = CAUSE_BINARY_MISSING,
		[GAP_BINARY_CHANGED] = CAUSE_BINARY_CHANGED,
		[GAP_NO_SYMBOLS] = CAUSE_NO_SYMBOLS,
		[GAP_JIT_WITHOUT_MAP] = CAUSE_JIT_WITHOUT_MAP,
		[GAP_KERNEL_HIDDEN] = CAUSE_KERNEL_HIDDEN,
		[GAP_NO_KERNEL_SYMBOLS] = CAUSE_NO_KERNEL_SYMBOLS,
	};
	return causes[module_why_unnamed(module)];
}

// In folded stacks, a gap is a name like any other.
static struct verdict judge_name(const char *name)
{
	if (*name != '[')
		return (struct verdict){ 0, NO_CAUSE };
	unsigned flaws = same_string(name, "[truncated]") ? FLAW_TRUNCATED
			 : same_string(name, "[unknown]") ? FLAW_UNNAMED
			 : strstr(name, "]+0x")		  ? FLAW_STRIPPED
							  : 0;
	return (struct verdict){ flaws, flaws ? CAUSE_MISSING_IN_INPUT : NO_CAUSE };
}

static struct verdict judge_frame(const struct profile *profile, size_t index)
{
	const struct names *names = &profile->names;
	const struct stack_frame *frame = &profile->stacks.frames.at[index];
	if (frame->module == MODULE_ID_MARKER)
		return judge_marker(frame->offset);
	struct frame_names its = names->frames.at[index];
	uint32_t function = names->locations.at[its.first + its.count - 1].function;
	if (frame->flags & FRAME_DATA)
		return (struct verdict){ 0, NO_CAUSE };
	if (!(names->functions.at[function].flags & FUNCTION_UNNAMED))
		return judge_name(function_name(names, function));
	struct module *module = profile_module(profile, frame->module);
	if (frame->flags & FRAME_SYMBOLIC) // It has no address that a file could name.
		return (struct verdict){ FLAW_UNNAMED, module_language(module)
							       ? CAUSE_READ_TOO_LATE
							       : CAUSE_MISSING_IN_INPUT };
	enum cause cause = why_unnamed(module);
	return (struct verdict){ cause == CAUSE_NO_SYMBOLS ? FLAW_STRIPPED : FLAW_UNNAMED, cause };
}

static void examination_free(struct examination *exam)
{
	free(exam->frames);
	free(exam->stack_flaws);
}

// Callers come before callees, so one pass carries each flaw down to all the stacks that have it.
static bool examine(struct examination *exam)
{
	const struct stacks *stacks = &exam->profile->stacks;
	exam->frames = NEW_ARRAY(struct verdict, stacks->frames.count + 1);
	exam->stack_flaws = NEW_ARRAY(uint8_t, stacks->nodes.count + 1);
	if (!exam->frames || !exam->stack_flaws)
		return false;
	for (size_t i = 0; i < stacks->frames.count; i++)
		exam->frames[i] = judge_frame(exam->profile, i);
	for (size_t i = 0; i < stacks->nodes.count; i++) {
		const struct stack_node *node = &stacks->nodes.at[i];
		exam->stack_flaws[i] = exam->frames[node->frame].flaws |
				       (node->parent == NONE ? 0 : exam->stack_flaws[node->parent]);
	}
	return true;
}

static void count_aggregate(const struct examination *exam, const struct aggregate *aggregate,
			    struct diagnosis *diagnosis)
{
	unsigned flaws = exam->stack_flaws[aggregate->key.stack], own_flaws = 0;
	if (flaws & FLAWS_OF_NAMES)
		own_flaws = exam->frames[exam->profile->stacks.nodes.at[aggregate->key.stack].frame]
				    .flaws;
	bool is_named = !(own_flaws & FLAWS_OF_NAMES);
	diagnosis->samples += aggregate->samples;
	diagnosis->whole += flaws & (FLAW_TRUNCATED | FLAW_NO_STACK) ? 0 : aggregate->samples;
	diagnosis->stitched += flaws & FLAW_STITCHED ? aggregate->samples : 0;
	diagnosis->named += is_named ? aggregate->samples : 0;
	diagnosis->fully_named += flaws & FLAWS_OF_NAMES ? 0 : aggregate->samples;
	diagnosis->affected +=
		flaws & (FLAW_TRUNCATED | FLAW_UNNAMED) || !is_named ? aggregate->samples : 0;
}

// A trace's counts are of instructions or calls, and may be mixed with samples.
static const char *common_noun(const struct profile *profile)
{
	const char *noun = NULL;
	vec_for_each(event_type, &profile->event_types)
		if (event_type->samples)
			noun = !noun || same_string(noun, event_type->noun) ? event_type->noun
									    : "event";
	return noun ? noun : "sample";
}

void diagnosis_warn(const struct profile *profile, const struct notifier *notifier)
{
	CLEANUP(examination_free) struct examination exam = { profile };
	struct diagnosis sums = { 0 };
	if (!examine(&exam))
		return;
	vec_for_each(aggregate, &profile->aggregates)
		count_aggregate(&exam, aggregate, &sums);
	double percent = sums.samples ? 100.0 * (double)sums.affected / (double)sums.samples : 0;
	if (percent > WORRYING_PERCENT)
		notify_warning(notifier,
			       "%.1f%% of %ss have a truncated stack or missing names; "
			       "`unspool doctor` says why",
			       percent, common_noun(profile));
}

// Adds the samples of each aggregate once, however many of its frames ask for it.
struct tally {
	uint64_t samples;
	const struct aggregate *last;
};

static void tally_aggregate(struct tally *tally, const struct aggregate *aggregate)
{
	tally->samples += tally->last == aggregate ? 0 : aggregate->samples;
	tally->last = aggregate;
}

// One file, however many modules it was mapped as.
struct suspect {
	const struct module *module;
	struct tally tally;
};

struct evidence {
	struct tally all, truncated, unnamed;
	VEC(struct suspect) suspects;
	struct table table;
};

struct all_evidence {
	struct evidence of[CAUSE_COUNT];
};

static void all_evidence_free(struct all_evidence *all)
{
	for (size_t i = 0; i < CAUSE_COUNT; i++) {
		vec_free(&all->of[i].suspects);
		table_free(&all->of[i].table);
	}
}

static bool blame(struct evidence *evidence, const struct module *module,
		  const struct aggregate *aggregate)
{
	uint64_t hash = hash_u64((uintptr_t)module->path); // paths are interned
	uint32_t found = NONE;
	table_for_each_match(index, &evidence->table, hash)
		if (evidence->suspects.at[index].module->path == module->path)
			found = index;
	if (found == NONE)
		found = table_push(&evidence->table, hash, &evidence->suspects,
				   (struct suspect){ module });
	if (found != NONE)
		tally_aggregate(&evidence->suspects.at[found].tally, aggregate);
	return found != NONE;
}

// A marker is laid to the module of the frame below it, which is where unwinding stopped.
static bool gather_aggregate(const struct examination *exam, const struct aggregate *aggregate,
			     struct all_evidence *all)
{
	const struct stacks *stacks = &exam->profile->stacks;
	const struct module *module = NULL;
	for (uint32_t node = aggregate->key.stack; node != NONE && exam->stack_flaws[node];
	     node = stacks->nodes.at[node].parent) {
		uint32_t frame = stacks->nodes.at[node].frame;
		struct verdict verdict = exam->frames[frame];
		if (stacks->frames.at[frame].module != MODULE_ID_MARKER)
			module = profile_module(exam->profile, stacks->frames.at[frame].module);
		if (verdict.cause == NO_CAUSE)
			continue;
		struct evidence *evidence = &all->of[verdict.cause];
		tally_aggregate(&evidence->all, aggregate);
		tally_aggregate(verdict.flaws & FLAWS_OF_NAMES ? &evidence->unnamed
							       : &evidence->truncated,
				aggregate);
		if (module && module->kind != MODULE_UNKNOWN && verdict.cause != CAUSE_NO_STACKS &&
		    !blame(evidence, module, aggregate))
			return false;
	}
	return true;
}

static int compare_binaries(const void *left, const void *right)
{
	const struct concerned_binary *a = left, *b = right;
	return a->samples != b->samples ? COMPARE(b->samples, a->samples)
					: strcmp(a->path, b->path);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	double x = fmin(a->percent, 100), y = fmin(b->percent, 100); // An unknown share may be all.
	return x != y ? COMPARE(y, x) : COMPARE(a->cause, b->cause);
}

static bool add_finding(const struct profile *profile, struct diagnosis *diagnosis,
			enum cause cause, const struct evidence *evidence, double percent)
{
	struct finding fresh = {
		.cause = cause,
		.samples = evidence->all.samples,
		.percent = percent,
		.truncated = evidence->truncated.samples,
		.unnamed = evidence->unnamed.samples,
	};
	if (!vec_push(&diagnosis->findings, fresh))
		return false;
	struct finding *finding = vec_last(&diagnosis->findings);
	vec_for_each(suspect, &evidence->suspects) {
		struct concerned_binary binary = { suspect->module->path, suspect->module,
						   suspect->tally.samples };
		if (!vec_push(&finding->binaries, binary))
			return false;
	}
	vec_sort(&finding->binaries, compare_binaries);
	return advise(profile, finding, &diagnosis->arena);
}

// What is missing is a share of all that should have been recorded, whatever the filters.
static bool add_missing(const struct profile *profile, struct diagnosis *diagnosis,
			enum cause cause, double samples, struct evidence *evidence)
{
	if (isfinite(samples))
		evidence->all.samples =
			saturating_add(evidence->all.samples, (uint64_t)fmin(samples, 0x1p63));
	return add_finding(profile, diagnosis, cause, evidence,
			   trust_percent(&diagnosis->trust, isfinite(samples)
								    ? (double)evidence->all.samples
								    : samples));
}

static bool add_findings(const struct profile *profile, struct diagnosis *diagnosis,
			 struct evidence of[CAUSE_COUNT])
{
	const struct trust *trust = &diagnosis->trust;
	double missing[CAUSE_COUNT] = {
		[CAUSE_RECORDS_LOST] = (double)trust->lost,
		[CAUSE_THROTTLED] = (double)trust->throttling.missed_samples,
		[CAUSE_DAMAGED] = trust->damaged_samples,
		[CAUSE_BLIND_SPOT] = trust->blind_spot ? INFINITY : 0,
	};
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		double percent = 100.0 * (double)of[cause].all.samples / (double)diagnosis->samples;
		bool is_done = true;
		if (missing[cause] || (cause == CAUSE_DAMAGED && trust->is_damaged))
			is_done =
				add_missing(profile, diagnosis, cause, missing[cause], &of[cause]);
		else if (cause == CAUSE_UNREAD_RUNTIME && unread_runtimes(profile))
			is_done = add_finding(profile, diagnosis, cause, &of[cause], NAN);
		else if (of[cause].all.samples)
			is_done = add_finding(profile, diagnosis, cause, &of[cause], percent);
		if (!is_done)
			return false;
	}
	return true;
}

struct unspool_error *diagnose(const struct profile *profile, uint32_t event_type,
			       struct diagnosis *diagnosis)
{
	CLEANUP(examination_free) struct examination exam = { profile };
	CLEANUP(all_evidence_free) struct all_evidence all = { 0 };
	*diagnosis =
		(struct diagnosis){ .noun = common_noun(profile), .trust = profile_trust(profile) };
	uint32_t main = profile_main_event_type(profile);
	if (main != NONE && profile->event_types.at[main].has_no_counts)
		diagnosis->weighed = &profile->event_types.at[main];
	TRY_ALLOC(examine(&exam));
	vec_for_each(aggregate, &profile->aggregates) {
		if (event_type != NONE && aggregate->key.event_type != event_type)
			continue;
		count_aggregate(&exam, aggregate, diagnosis);
		TRY_ALLOC(gather_aggregate(&exam, aggregate, &all));
	}
	TRY_ALLOC(add_findings(profile, diagnosis, all.of));
	vec_sort(&diagnosis->findings, compare_findings);
	return NULL;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	vec_for_each(finding, &diagnosis->findings)
		vec_free(&finding->binaries);
	vec_free(&diagnosis->findings);
	arena_free(&diagnosis->arena);
}
