// The feature sections: what the recorder noted about the machine, the events and the binaries.
#include <inttypes.h>

#include "model/private.h"
#include "source/perf/reader.h"

#define BUILD_ID_FIELD_SIZE 24
#define PADDED_BUILD_ID_SIZE 20

static struct bytes take_padded_string(struct cursor *c)
{
	return take_text_field(c, take_u32(c));
}

static const char *take_kept_string(struct perf_reader *reader, struct cursor *c)
{
	return input_keep_string(reader->input, take_padded_string(c));
}

static uint64_t build_id_hash(int32_t machine, const char *path)
{
	return hash_mix(hash_string(path), machine);
}

static struct perf_build_id *find_entry(const struct perf_reader *reader, int32_t machine,
					const char *path)
{
	table_for_each_match(index, &reader->build_id_table, build_id_hash(machine, path)) {
		struct perf_build_id *entry = &reader->build_ids.at[index];
		if (entry->machine == machine && same_string(entry->path, path))
			return entry;
	}
	return NULL;
}

const struct build_id *perf_find_build_id(const struct perf_reader *reader, int32_t machine,
					  const char *path)
{
	const struct perf_build_id *entry = find_entry(reader, machine, path);
	return entry && entry->id.size ? &entry->id : NULL;
}

// Entries from before 2010 have no pid, so their path starts four bytes earlier.
static bool lacks_pid(struct cursor entry)
{
	cursor_skip(&entry, BUILD_ID_FIELD_SIZE);
	struct bytes rest = cursor_rest(&entry);
	return bytes_start_with(rest, "[kernel.", 8) ||
	       (rest.size > 4 && rest.at[0] == '/' && rest.at[1] > ' ' && rest.at[2] > ' ' &&
		rest.at[3] > ' ');
}

const struct perf_build_id *perf_add_build_id(struct perf_reader *reader, uint16_t misc,
					      struct cursor c)
{
	int32_t pid = lacks_pid(c) ? MACHINE_DEFAULT_GUEST : (int32_t)take_u32(&c);
	struct bytes id = take_bytes(&c, BUILD_ID_FIELD_SIZE);
	if (c.failed)
		return NULL;
	id.size = PADDED_BUILD_ID_SIZE;
	if (misc & MISC_BUILD_ID_HAS_SIZE)
		id.size = MIN(id.at[PADDED_BUILD_ID_SIZE], id.size);
	enum cpu_mode mode = perf_cpu_mode(misc);
	struct perf_build_id entry = {
		.path = input_keep_string(reader->input, cursor_rest(&c)),
		.machine =
			mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER ? pid : MACHINE_HOST,
		.id = build_id_from_bytes(id),
	};
	if (!entry.id.size)
		return NULL;
	struct perf_build_id *known = find_entry(reader, entry.machine, entry.path);
	if (known) {
		// Two files under one path, as in containers: nothing says which map is which.
		if (!reader->is_pipe && !build_id_matches(&known->id, &entry.id))
			entry.id = (struct build_id){ 0 };
		*known = entry;
		return known;
	}
	uint32_t index =
		table_push(&reader->build_id_table, build_id_hash(entry.machine, entry.path),
			   &reader->build_ids, entry);
	return index == NONE ? NULL : &reader->build_ids.at[index];
}

static void read_build_ids(struct perf_reader *reader, struct cursor *c)
{
	while (c->left) {
		cursor_skip(c, 4); // type
		uint16_t misc = take_u16(c), size = take_u16(c);
		perf_add_build_id(reader, misc,
				  take_cursor(c, (uint64_t)size - RECORD_HEADER_SIZE));
	}
}

static void read_event_descriptions(struct perf_reader *reader, struct cursor *c)
{
	uint32_t count = take_u32(c), attr_size = take_u32(c);
	for (uint32_t i = 0; i < count && !c->failed; i++) {
		cursor_skip(c, attr_size);
		uint32_t id_count = take_u32(c);
		struct bytes name = take_padded_string(c);
		struct cursor ids = take_cursor(c, (uint64_t)id_count * sizeof(uint64_t));
		const struct perf_id *id = ids.left ? perf_find_id(reader, take_u64(&ids)) : NULL;
		if (!c->failed)
			perf_name_attr(reader, id ? id->attr : i, name);
	}
}

static void read_command_line(struct perf_reader *reader, struct cursor *c)
{
	CLEANUP(text_free) struct text line = { 0 };
	for (uint32_t left = take_u32(c); left && !c->failed; left--) {
		struct bytes word = take_padded_string(c);
		if (word.size)
			text_add(&line, word.at, word.size);
		text_add_char(&line, '\0');
	}
	input_add_command(reader->input, text_bytes(&line));
}

static void read_cpu_count(struct perf_reader *reader, struct cursor *c)
{
	char count[16];
	snprintf(count, sizeof count, "%" PRIu32, take_u32(c));
	input_add_fact(reader->input, "cpus", count);
}

static void read_pmu_capabilities(struct perf_reader *reader, struct cursor *c)
{
	for (uint32_t left = take_u32(c); left && !c->failed; left--) {
		const char *name = take_kept_string(reader, c),
			   *value = take_kept_string(reader, c);
		if (same_string(name, "branches"))
			reader->branch_stack_depth = strtoul(value, NULL, 10);
	}
}

static void read_wall_clock(struct perf_reader *reader, struct cursor *c)
{
	cursor_skip(c, 8); // version, clock
	uint64_t unix_time = take_u64(c), time = take_u64(c);
	input_add_date(reader->input, unix_time / NS_PER_SECOND);
	if (!c->failed)
		reader->input->origin.clock = clock_through(time, unix_time);
}

static void read_origin(struct perf_reader *reader, uint64_t number, struct cursor *c)
{
	struct origin *origin = &reader->input->origin;
	const char *value = take_kept_string(reader, c);
	if (reader->has_started || !*value)
		return;
	if (number == FEATURE_ARCH)
		origin->arch = arch_from_name(value);
	else if (number == FEATURE_HOSTNAME)
		origin->hostname = value;
	else
		origin->kernel_release = value;
}

static struct bytes kept_bytes(struct perf_reader *reader, struct bytes bytes)
{
	if (reader->is_pipe)
		bytes.at =
			(uint8_t *)arena_copy(&reader->input->strings.arena, bytes.at, bytes.size);
	return bytes.at ? bytes : (struct bytes){ 0 };
}

bool perf_read_feature(struct perf_reader *reader, uint64_t number, struct cursor section)
{
	struct input *input = reader->input;
	struct cursor *c = &section;
	if (!c->left)
		return true; // perf leaves a section empty when it has nothing to say
	switch (number) {
	case FEATURE_TRACING_DATA:
		input->tracing_data = kept_bytes(reader, cursor_rest(c));
		break;
	case FEATURE_BUILD_ID:
		read_build_ids(reader, c);
		break;
	case FEATURE_HOSTNAME:
	case FEATURE_OSRELEASE:
	case FEATURE_ARCH:
		read_origin(reader, number, c);
		break;
	case FEATURE_VERSION:
		input_add_fact(input, "recorder_version", take_kept_string(reader, c));
		break;
	case FEATURE_NRCPUS:
		read_cpu_count(reader, c);
		break;
	case FEATURE_CPUDESC:
		input_add_fact(input, "cpu", take_kept_string(reader, c));
		break;
	case FEATURE_CPUID:
		input_add_fact(input, "cpuid", take_kept_string(reader, c));
		break;
	case FEATURE_CMDLINE:
		read_command_line(reader, c);
		break;
	case FEATURE_EVENT_DESC:
		read_event_descriptions(reader, c);
		break;
	case FEATURE_GROUP_DESC:
		return perf_read_groups(reader, section);
	case FEATURE_CPU_PMU_CAPS:
		read_pmu_capabilities(reader, c);
		break;
	case FEATURE_CLOCK_DATA:
		read_wall_clock(reader, c);
		break;
	case FEATURE_SIMPLEPERF_FILES:
		perf_read_simpleperf_files(reader, c);
		break;
	case FEATURE_SIMPLEPERF_META:
		perf_read_simpleperf_meta(reader, c);
		break;
	default:
		break;
	}
	return !c->failed;
}
