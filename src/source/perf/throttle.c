// THROTTLE and UNTHROTTLE records: how long the kernel paused each event, and what that cost.
//
// An event that interrupts too often is paused until its CPU's next tick. If its task leaves the
// CPU first, the record of the end comes only when the task is back, or never. Such a pause has no
// known length, and is taken to be as long as the others are on average. Without any others,
// what the records say is all that there is to go by.
#include "source/perf/reader.h"

// A tick at the lowest rate that Linux offers, 100 Hz, and a little for being late.
#define LONGEST_TICK_NS 11000000
// From this release on a group is paused as a whole, and only its leader says so.
#define FIRST_RELEASE_TO_PAUSE_GROUPS "6.16"

bool perf_read_groups(struct perf_reader *reader, struct cursor c)
{
	for (uint32_t left = c.left ? take_u32(&c) : 0; left && !c.failed; left--) {
		cursor_skip(&c, take_u32(&c)); // name
		uint32_t leader = take_u32(&c), size = take_u32(&c);
		if (leader < reader->attrs.count && size <= MAX_GROUP_SIZE &&
		    size <= reader->attrs.count - leader)
			reader->attrs.at[leader].group_size = size;
	}
	return !c.failed;
}

static struct perf_pace *pace_of(struct perf_reader *reader, uint32_t attr,
				 const struct event *event)
{
	uint32_t place = event->cpu >= 0 ? event->cpu : event->tid;
	uint64_t key = (uint64_t)attr << 32 | place;
	struct perf_pace *pace = &reader->paces[(place + attr * 67) % ARRAY_SIZE(reader->paces)];
	if (pace->key != key) {
		pace->key = key;
		pace->count = 0;
	}
	return pace;
}

void perf_note_pace(struct perf_reader *reader, const struct event *event)
{
	struct perf_pace *pace = pace_of(reader, event->sample.event_type, event);
	// A sample can be parsed more than once.
	if (!pace->count || event->time > pace->times[(pace->count - 1) % PACE_SAMPLES])
		pace->times[pace->count++ % PACE_SAMPLES] = event->time;
}

// Samples per nanosecond, as the pause begins. The sample that caused it follows its record.
static double rate_of(struct perf_reader *reader, uint32_t index, const struct event *pause)
{
	const struct perf_attr *attr = &reader->attrs.at[index];
	if (attr->nominal_interval)
		return 1.0 / attr->nominal_interval;
	const struct perf_pace *pace = pace_of(reader, index, pause);
	uint64_t count = MIN(pace->count, PACE_SAMPLES);
	uint64_t since = pace->times[(pace->count - count) % PACE_SAMPLES];
	return count && pause->time > since ? (double)count / (pause->time - since) : 0;
}

static uint64_t rounded(double value)
{
	return value < 0x1p63 ? (uint64_t)(value + 0.5) : UINT64_MAX;
}

static void update_estimate(const struct perf_pauses *pauses, struct throttling *throttling)
{
	double length = pauses->timed	   ? (double)pauses->timed_ns / pauses->timed
			: pauses->overlong ? (double)pauses->overlong_ns / pauses->overlong
					   : LONGEST_TICK_NS / 2.0;
	throttling->pauses = pauses->count;
	throttling->nanoseconds = rounded(length * pauses->count);
	// With no rate to go by, each pause is taken to have cost one sample.
	throttling->missed_samples =
		pauses->rated ? rounded(length * pauses->count * pauses->rate_sum / pauses->rated)
			      : pauses->count;
}

static bool pauses_with_leader(const struct perf_reader *reader, const struct perf_attr *member)
{
	const char *release = reader->input->origin.kernel_release;
	return !member->sample_period ||
	       (release && strverscmp(release, FIRST_RELEASE_TO_PAUSE_GROUPS) >= 0);
}

// `length` is that of a pause that ends, or 0 if it is unknown.
static void note_edge(struct perf_reader *reader, uint32_t leader, const struct event *event,
		      bool begins, uint64_t length)
{
	uint32_t end = leader + MAX(reader->attrs.at[leader].group_size, 1);
	for (uint32_t i = leader; i < end; i++) {
		struct perf_attr *attr = &reader->attrs.at[i];
		if (i != leader && !pauses_with_leader(reader, attr))
			continue;
		// A member with no period is read at its leader's samples.
		double rate = begins ? rate_of(reader, attr->sample_period ? i : leader, event) : 0;
		attr->pauses.count += begins;
		attr->pauses.rated += rate > 0;
		attr->pauses.rate_sum += rate;
		if (length > LONGEST_TICK_NS) {
			attr->pauses.overlong++;
			attr->pauses.overlong_ns = saturating_add(attr->pauses.overlong_ns, length);
		} else {
			attr->pauses.timed += length > 0;
			attr->pauses.timed_ns += length;
		}
		if (!begins)
			pace_of(reader, i, event)->count = 0;
		update_estimate(&attr->pauses, &reader->input->event_types.at[i].throttling);
	}
}

void perf_note_throttle(struct perf_reader *reader, uint32_t type, struct cursor *c,
			const struct event *event)
{
	struct event edge = *event;
	edge.time = take_u64(c);
	const struct perf_id *id = perf_find_id(reader, take_u64(c));
	// Each CPU has its own id, and each thread that inherits the event its own stream id.
	uint64_t stream = take_u64(c);
	if (c->failed || !(id || reader->attrs.count == 1))
		return;
	struct perf_open_pause *open = &reader->pauses[stream % ARRAY_SIZE(reader->pauses)];
	bool begins = type == PERF_RECORD_THROTTLE;
	uint64_t length = 0;
	if (begins) {
		*open = (struct perf_open_pause){ stream, edge.time };
	} else if (open->stream == stream && open->since) {
		length = edge.time - MIN(open->since, edge.time);
		open->since = 0;
	}
	note_edge(reader, id ? id->attr : 0, &edge, begins, length);
}
