// The filters that look at a sample's frames, and so have to wait until it is unwound.
#include "engine/pipeline.h"

static bool is_sample(const struct batch_entry *entry)
{
	return entry->event.kind == EVENT_SAMPLE && !entry->is_filtered_out;
}

static void filter_by_module(const struct engine *engine, struct batch *batch)
{
	for (struct batch_entry *entry = batch->entries; entry < batch->entries + batch->count;
	     entry++) {
		if (!is_sample(entry))
			continue;
		uint32_t module = batch->frames.at[entry->first_frame].module;
		entry->is_filtered_out =
			!filter_takes_module(&engine->filter, engine->modules.all.at[module]->path);
	}
}

// A stack that has nothing left still has its cost.
static void hide_frames(const struct frame_match *matches, const uint32_t *numbers,
			struct frame *frames, struct batch_entry *entry)
{
	size_t kept = 0;
	for (size_t i = 0; i < entry->frame_count; i++) {
		if (!kept && i + 1 == entry->frame_count)
			frames[kept++] = marker_frame(MARKER_HIDDEN);
		if (!matches[numbers[i]].is_hidden)
			frames[kept++] = frames[i];
	}
	entry->frame_count = kept;
	entry->stack_hash = stack_hash(frames, kept);
}

// `numbers` are those of the matches of its frames.
static void filter_by_names(struct engine *engine, const uint32_t *numbers, struct frame *frames,
			    struct batch_entry *entry)
{
	const struct patterns *patterns = &engine->filter.patterns;
	const struct frame_match *matches = engine->matcher.matches.at;
	unsigned kinds = 0;
	bool is_doubtful = false;
	for (size_t i = 0; i < entry->frame_count; i++) {
		kinds |= matches[numbers[i]].kinds;
		is_doubtful |= matches[numbers[i]].is_doubtful;
	}
	bool is_taken = patterns_take(patterns, kinds);
	unsigned turning = patterns->kinds & (is_taken ? PATTERN_IGNORE : PATTERN_FOCUS);
	struct matched_samples *matched =
		&engine->profile->event_types.at[entry->event_type].matched;
	double weight = (double)entry->event.sample.weight;
	matched->all += weight;
	matched->taken += is_taken ? weight : 0;
	matched->doubtful += is_doubtful && turning && !(kinds & PATTERN_IGNORE) ? weight : 0;
	// A hidden function's cost goes to its caller, but the count of its calls must not.
	bool is_hidden_call = frames->flags & FRAME_ENTRY && matches[*numbers].is_hidden;
	entry->is_filtered_out = !is_taken || is_hidden_call;
	if (!entry->is_filtered_out && kinds & PATTERN_HIDE)
		hide_frames(matches, numbers, frames, entry);
}

// Folded code is matched by the name that its caller gives it, as it will be shown.
static bool match_by_callers(struct engine *engine, uint32_t *numbers, const struct frame *frames,
			     size_t count)
{
	struct frame_matcher *matcher = &engine->matcher;
	for (size_t i = 0; i + 1 < count; i++) {
		struct frame call = frames[i + 1];
		if (likely(!matcher->matches.at[numbers[i]].is_folded) ||
		    call.module != frames[i].module || call.flags != FRAME_RETURN)
			continue;
		call.flags |= FRAME_CALLEE;
		uint32_t callee = matcher_add(matcher, &call);
		if (callee == NONE ||
		    (callee == matcher->matches.count && !matcher_update(matcher, engine->pool)))
			return false;
		if (matcher->matches.at[callee].symbol_offset ==
		    matcher->matches.at[numbers[i]].symbol_offset)
			numbers[i] = callee;
	}
	return true;
}

bool filter_stacks(struct batch *batch)
{
	struct engine *engine = batch->pipeline->engine;
	struct batch_entry *end = batch->entries + batch->count;
	if (engine->filter.dsos.count)
		filter_by_module(engine, batch);
	if (!engine->filter.patterns.count)
		return true;
	AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, batch->frames.count);
	if (!numbers)
		return false;
	for (const struct batch_entry *entry = batch->entries; entry < end; entry++)
		for (size_t i = 0; is_sample(entry) && i < entry->frame_count; i++) {
			size_t at = entry->first_frame + i;
			numbers[at] = matcher_add(&engine->matcher, &batch->frames.at[at]);
			if (numbers[at] == NONE)
				return false;
		}
	if (!matcher_update(&engine->matcher, engine->pool))
		return false;
	for (struct batch_entry *entry = batch->entries; entry < end; entry++) {
		if (!is_sample(entry))
			continue;
		struct frame *frames = batch->frames.at + entry->first_frame;
		if (!match_by_callers(engine, numbers + entry->first_frame, frames,
				      entry->frame_count))
			return false;
		filter_by_names(engine, numbers + entry->first_frame, frames, entry);
	}
	return true;
}
