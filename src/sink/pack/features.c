// The feature sections that perf defines. They are there for other tools, but for the tracing data.
#include "sink/pack/writer.h"

#define STRING_ALIGNMENT 64
#define COMPRESSION_METHOD_ZSTD 1

static void add_padded(struct text *out, const char *string, size_t length)
{
	text_add(out, string, length);
	text_add_repeated(out, 0, STRING_ALIGNMENT - length % STRING_ALIGNMENT);
}

// Nothing for NULL.
static void add_string(struct text *out, const char *string)
{
	if (string) {
		add_u32(out, align_up(strlen(string) + 1, STRING_ALIGNMENT));
		add_padded(out, string, strlen(string));
	}
}

static const char *fact_of(const struct packed_writer *writer, const char *key)
{
	return packed_fact_value(writer, packed_find_fact(writer->input, key));
}

static void add_build_id(struct text *out, const struct module *module, const struct build_id *id)
{
	size_t start = packed_start_record(
		out, 0,
		MISC_BUILD_ID_HAS_SIZE |
			(module->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
	add_u32(out, MACHINE_HOST);
	text_add(out, id->bytes, LONGEST_BUILD_ID);
	text_add(out, (uint8_t[4]){ MIN(id->size, LONGEST_BUILD_ID) }, 4);
	add_padded(out, module->path, strnlen(module->path, LONGEST_PATH));
	packed_end_record(out, start);
}

// The table is by path, so it leaves out a path that several builds were mapped from.
static void add_build_ids(const struct packed_writer *writer, struct text *out)
{
	const struct written_module *written = writer->section.modules.at;
	struct module **modules = writer->profile->modules->all.at;
	CLEANUP(strings_free) struct strings paths = { 0 };
	AUTO_VEC VEC(uint32_t) by_path = { 0 }; // module ids; NONE if there are several
	for (uint32_t id = 0; id < writer->section.modules.count; id++) {
		uint32_t path =
			written[id].build_id.size ? strings_add(&paths, modules[id]->path) : NONE;
		if (path == by_path.count && !vec_push(&by_path, id))
			return;
		if (path < by_path.count && by_path.at[path] != NONE &&
		    !build_id_matches(&written[by_path.at[path]].build_id, &written[id].build_id))
			by_path.at[path] = NONE;
	}
	vec_for_each(id, &by_path)
		if (*id != NONE)
			add_build_id(out, modules[*id], &written[*id].build_id);
}

static void add_event_descriptions(const struct packed_writer *writer, struct text *out)
{
	const struct input *input = writer->input;
	add_u32(out, packed_attr_count(writer));
	add_u32(out, PERF_ATTR_SIZE_VER5);
	for (uint32_t i = 0; i < packed_attr_count(writer); i++) {
		packed_add_attr(writer, i, out);
		add_u32(out, 1); // ids
		add_string(out, input->event_types.count ? input->event_types.at[i].name : "dummy");
		add_u64(out, i + 1);
	}
}

static void add_compression(struct text *out)
{
	add_u32(out, 0); // version
	add_u32(out, COMPRESSION_METHOD_ZSTD);
	add_u32(out, PACKED_LEVEL);
	add_u32(out, 1); // ratio
	add_u32(out, 4 * PACKED_CHUNK_SIZE);
}

// What the original has of the features that say nothing about its records, if we can copy it.
static struct bytes original_section(const struct packed_writer *writer, unsigned number)
{
	static const uint8_t still_true[] = {
		FEATURE_VERSION,      FEATURE_NRCPUS,	    FEATURE_CPUDESC,
		FEATURE_CPUID,	      FEATURE_TOTAL_MEMORY, FEATURE_CMDLINE,
		FEATURE_PMU_MAPPINGS, FEATURE_CLOCKID,	    FEATURE_CLOCK_DATA,
	};
	const struct perf_reader *source = writer->input->perf;
	if (number == FEATURE_CMDLINE && !packed_keeps_arguments(writer))
		return (struct bytes){ 0 };
	return source && !source->swap && memchr(still_true, (int)number, sizeof still_true)
		       ? source->features[number]
		       : (struct bytes){ 0 };
}

static void add_from_fact(const struct packed_writer *writer, unsigned number, struct text *out)
{
	const char *cpus = fact_of(writer, "cpus"), *command = fact_of(writer, "command");
	if (number == FEATURE_VERSION) {
		add_string(out, fact_of(writer, "recorder_version"));
	} else if (number == FEATURE_CPUDESC) {
		add_string(out, fact_of(writer, "cpu"));
	} else if (number == FEATURE_NRCPUS && cpus) {
		add_u32(out, strtoul(cpus, NULL, 10)); // there
		add_u32(out, strtoul(cpus, NULL, 10)); // and online
	} else if (number == FEATURE_CMDLINE && command) {
		add_u32(out, 1);
		add_string(out, command);
	}
}

void packed_add_feature(const struct packed_writer *writer, unsigned number, struct text *out)
{
	const struct input *input = writer->input;
	struct bytes copied = original_section(writer, number);
	if (copied.size)
		text_add(out, copied.at, copied.size);
	else if (number == FEATURE_TRACING_DATA && input->tracing_data.size)
		packed_add_tracing_data(input->tracing_data, out);
	else if (number == FEATURE_BUILD_ID)
		add_build_ids(writer, out);
	else if (number == FEATURE_HOSTNAME)
		add_string(out, input->origin.hostname ? input->origin.hostname : "");
	else if (number == FEATURE_OSRELEASE)
		add_string(out, input->origin.kernel_release);
	else if (number == FEATURE_ARCH)
		add_string(out, arch_name(input->origin.arch));
	else if (number == FEATURE_EVENT_DESC)
		add_event_descriptions(writer, out);
	else if (number == FEATURE_COMPRESSED && writer->file.is_compressed)
		add_compression(out);
	else
		add_from_fact(writer, number, out);
}
