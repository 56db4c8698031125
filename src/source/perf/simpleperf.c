// The two private feature sections of Android's simpleperf that hold names.
#include "source/perf/reader.h"

enum {
	FILE_KERNEL = 0,
	FILE_KERNEL_MODULE = 1,
	FILE_ELF = 2,
};

// A line "name,type,config" for each attr.
static void name_attrs(struct perf_reader *reader, const char *lines)
{
	for (uint32_t attr = 0; *lines; attr++) {
		size_t name_length = strcspn(lines, ",\n"), length = strcspn(lines, "\n");
		perf_name_attr(reader, attr, (struct bytes){ (const uint8_t *)lines, name_length });
		lines += length + (lines[length] == '\n');
	}
}

void perf_read_simpleperf_meta(struct perf_reader *reader, struct cursor *c)
{
	while (c->left) {
		const char *key = take_string(c), *value = take_string(c);
		if (same_string(key, "event_type_info"))
			name_attrs(reader, value);
		else if (same_string(key, "simpleperf_version"))
			input_add_fact(reader->input, "recorder_version", value);
	}
}

static void read_file(struct perf_reader *reader, struct cursor c)
{
	struct embedded_symbols file = { .path = take_string(&c) };
	uint32_t kind = take_u32(&c);
	uint64_t code_address = take_u64(&c);
	for (uint32_t left = take_u32(&c); left && !c.failed; left--) {
		struct embedded_symbol symbol = { .offset = take_u64(&c) };
		symbol.size = take_u32(&c);
		symbol.name = take_string(&c);
		(void)vec_push(&file.symbols, symbol);
	}
	// Older versions do not say where the code is in the file, and assume that it is not moved.
	if (kind == FILE_ELF && c.left >= sizeof(uint64_t)) {
		uint64_t code_offset = take_u64(&c);
		vec_for_each(symbol, &file.symbols)
			symbol->offset +=
				code_offset == UINT64_MAX ? 0 : code_offset - code_address;
	}
	bool is_usable =
		!c.failed && file.symbols.count && (kind == FILE_ELF || kind == FILE_KERNEL);
	if (!is_usable || !vec_push(&reader->input->origin.embedded, file))
		vec_free(&file.symbols);
}

void perf_read_simpleperf_files(struct perf_reader *reader, struct cursor *c)
{
	// The names stay where they are, which only a mapped file allows.
	while (c->left && !reader->is_pipe)
		read_file(reader, take_cursor(c, take_u32(c)));
}
