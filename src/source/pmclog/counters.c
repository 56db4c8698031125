// The hardware counters of a log, and the events that they add up to.
#include <inttypes.h>

#include "base/limits.h"
#include "source/pmclog/reader.h"

#define FLAG_CALLCHAIN 0x80
#define FLAG_TABLE_INDEX 0x200
#define CLASS_IBS 3
#define INTEL_FIXED_BASE 0x10000
// Events that are matched with requests. No CPU counts a quarter as many at once.
#define MAX_REQUESTS 256

// Early ABI 9 has a class of four bits under a wider mode, and no version says so. Only ARM's
// classes need more than four.
static uint32_t class_of(const struct pmclog_reader *reader, uint32_t id)
{
	bool is_arm = reader->cpu_type >> 8 == 5 || reader->cpu_type >> 8 == 6;
	return id >> 8 & (reader->abi == 9 && !is_arm ? 0xf : 0xff);
}

// All ones for a process's counter.
static uint32_t cpu_of(const struct pmclog_reader *reader, uint32_t id)
{
	return id >> (reader->abi == 3 ? 24 : 20);
}

// Most codes are positions in a table of the recording machine's libpmc, which we do not have.
static const char *make_name(struct input *input, struct pmclog_event *event, uint32_t flags)
{
	static const char *const intel_fixed[] = { "INSTR_RETIRED_ANY", "CPU_CLK_UNHALTED_CORE",
						   "CPU_CLK_UNHALTED_REF" };
	static const char *const classes[] = {
		[0] = "tsc", [2] = "k8",  [CLASS_IBS] = "ibs", [6] = "iaf",	 [7] = "iap",
		[8] = "ucf", [9] = "ucp", [0x0f] = "soft",     [0x10] = "armv7", [0x11] = "armv8",
	};
	uint32_t fixed = event->code - INTEL_FIXED_BASE;
	if (!(flags & FLAG_TABLE_INDEX) && fixed < ARRAY_SIZE(intel_fixed))
		return intel_fixed[fixed];
	if (event->code == NONE)
		return "unknown";
	const char *class = event->class < ARRAY_SIZE(classes) ? classes[event->class] : NULL;
	return arena_format(&input->strings.arena, "%s-0x%" PRIx32, class ? class : "pmc",
			    event->code);
}

// A system-wide recording has a counter on each CPU for each event. NONE if there is no room.
static uint32_t event_type_for(struct pmclog_reader *reader, struct pmclog_event wanted,
			       uint32_t flags, const char *name)
{
	struct input *input = reader->input;
	uint64_t hash = hash_pair(wanted.class, wanted.code);
	table_for_each_match(index, &reader->event_table, hash)
		if (reader->events.at[index].class == wanted.class &&
		    reader->events.at[index].code == wanted.code)
			return index;
	if (input->event_types.count >= LIMIT_EVENT_TYPES) {
		if (!reader->has_too_many_events)
			notify_warning(
				input->notifier,
				"%s: has more than %d events; the samples of the rest are left out",
				input->name, LIMIT_EVENT_TYPES);
		reader->has_too_many_events = true;
		return NONE;
	}
	if (!vec_reserve(&input->event_types, 1))
		return NONE;
	wanted.is_named = name && *name;
	name = wanted.is_named ? name : make_name(input, &wanted, flags);
	uint32_t index =
		name ? table_push(&reader->event_table, hash, &reader->events, wanted) : NONE;
	if (index != NONE)
		input->event_types.at[input->event_types.count++] =
			(struct event_type){ .name = name, .has_stacks = flags & FLAG_CALLCHAIN };
	return index;
}

// An id can be given out again once its counter is released.
static const struct pmc *set_pmc(struct pmclog_reader *reader, struct pmc pmc)
{
	pmc.rate = MAX(pmc.rate, 1);
	table_for_each_match(index, &reader->pmc_table, hash_u64(pmc.id)) {
		if (reader->pmcs.at[index].id == pmc.id) {
			reader->pmcs.at[index] = pmc;
			return &reader->pmcs.at[index];
		}
	}
	if (table_push(&reader->pmc_table, hash_u64(pmc.id), &reader->pmcs, pmc) == NONE)
		return NULL;
	return vec_last(&reader->pmcs);
}

void pmclog_allocate(struct pmclog_reader *reader, enum pmclog_type type, struct cursor *c)
{
	struct pmc pmc = { .id = take_u32(c) };
	struct pmclog_event event = { class_of(reader, pmc.id), take_u32(c),
				      cpu_of(reader, pmc.id) };
	pmc.flags = take_u32(c);
	if (reader->abi != 3) {
		cursor_skip(c, sizeof(uint32_t));
		pmc.rate = event.rate = take_word_pair(c);
	}
	if (c->failed)
		return;
	struct bytes name = take_text_field(c, type == PMCLOG_PMCALLOCATEDYN ? c->left : 0);
	pmc.event_type =
		event_type_for(reader, event, pmc.flags, input_keep_string(reader->input, name));
	if (set_pmc(reader, pmc) && pmc.event_type != NONE &&
	    reader->events.at[pmc.event_type].cpu != event.cpu)
		reader->input->event_types.at[pmc.event_type].is_per_cpu = true;
}

const struct pmc *pmclog_add_unknown_pmc(struct pmclog_reader *reader, uint32_t id)
{
	struct pmclog_event event = { .class = NONE, .code = NONE };
	return set_pmc(reader, (struct pmc){ id, .event_type = event_type_for(
							 reader, event, FLAG_CALLCHAIN, NULL) });
}

void pmclog_note_ibs(struct pmclog_reader *reader, uint32_t index, enum raw_kind kind)
{
	struct event_type *event_type = &reader->input->event_types.at[index];
	if (event_type->raw_kind != RAW_OPAQUE)
		return;
	event_type->raw_kind = kind;
	if (!reader->events.at[index].is_named)
		event_type->name = kind == RAW_IBS_FETCH ? "ibs-fetch" : "ibs-op";
}

// The request of that rate, if there is just one.
static const struct pmclog_request *request_of_rate(const struct pmclog_reader *reader,
						    uint64_t rate)
{
	const struct pmclog_request *found = NULL;
	vec_for_each(request, &reader->requests) {
		if (request->rate != rate)
			continue;
		if (found && !same_string(found->name, request->name))
			return NULL;
		found = request;
	}
	return found;
}

static bool is_only_event_of_its_rate(const struct pmclog_reader *reader, size_t index)
{
	for (size_t i = 0; i < reader->events.count; i++)
		if (i != index && reader->events.at[i].rate == reader->events.at[index].rate)
			return false;
	return true;
}

// A request has no id, so it goes by its place if all rates agree with that, and else by its rate.
void pmclog_match_requests(struct pmclog_reader *reader)
{
	bool is_in_order = reader->requests.count == reader->events.count;
	for (size_t i = 0; is_in_order && i < reader->events.count; i++)
		is_in_order = reader->requests.at[i].rate == reader->events.at[i].rate;
	for (size_t i = 0; i < MIN(reader->events.count, MAX_REQUESTS); i++) {
		const struct pmclog_request *request =
			is_in_order ? &reader->requests.at[i]
				    : request_of_rate(reader, reader->events.at[i].rate);
		if (request && (is_in_order || is_only_event_of_its_rate(reader, i)))
			reader->input->event_types.at[i].name = request->name;
	}
}
