// The text files of a Fuchsia bundle: the list of traces, the lists of build ids, and the lines
// that the dynamic linker writes to the system log.
#include <unistd.h>

#include "base/lines.h"
#include "pt/bundle/bundle.h"

#define LOAD_MARKER "@trace_load:"

static bool is_comment(struct cursor line)
{
	return *line.at == '#';
}

static void skip_line(struct bundle *bundle, const char *path, struct bytes text,
		      const struct lines *lines, const uint8_t *start, const char *form)
{
	input_damaged(bundle->input, path, start - text.at, "line %zu is not %s, and was left out",
		      lines->number, form);
}

// The rest of a line as a path, which counts from the folder of `list`. NULL if memory ran out.
static const char *take_path(struct bundle *bundle, const char *list, struct cursor line)
{
	if (line.left > 2 && *line.at == '"' && line.at[line.left - 1] == '"')
		line = (struct cursor){ line.at + 1, line.left - 2 };
	const char *path = input_keep_string(bundle->input, cursor_rest(&line));
	const char *slash = strrchr(list, '/');
	if (*path == '/' || !slash)
		return path;
	return arena_format(&bundle->input->strings.arena, "%.*s/%s", (int)(slash - list), list,
			    path);
}

// The recorder lists paths on the traced machine, from which the files were copied together.
static const char *find_trace(struct bundle *bundle, const char *list, const char *path)
{
	if (!path || access(path, F_OK) == 0)
		return path;
	const char *name = base_name(path);
	const char *beside =
		take_path(bundle, list, (struct cursor){ (uint8_t *)name, strlen(name) });
	return !beside || access(beside, F_OK) == 0 ? beside : path;
}

bool bundle_read_trace_list(struct bundle *bundle, const char *path, struct bytes text)
{
	struct lines lines = lines_over(text);
	for (struct cursor line; lines_next(&lines, &line);) {
		const uint8_t *start = line.at;
		if (is_comment(line))
			continue;
		struct cursor id = cursor_over(take_word(&line), false);
		struct trace_file trace = { take_decimal(&id) };
		if (id.failed || id.left || !line.left) {
			skip_line(bundle, path, text, &lines, start, "ID PATH");
			continue;
		}
		trace.path = find_trace(bundle, path, take_path(bundle, path, line));
		if (!trace.path || !vec_push(&bundle->traces, trace))
			return false;
	}
	return true;
}

const char *bundle_listed_path(const struct bundle *bundle, const struct build_id *build_id)
{
	table_for_each_match(index, &bundle->listed_table, hash_bytes(build_id, sizeof *build_id))
		if (memcmp(&bundle->listed.at[index].build_id, build_id, sizeof *build_id) == 0)
			return bundle->listed.at[index].path;
	return NULL;
}

bool bundle_read_ids(struct bundle *bundle, const char *path, struct bytes text)
{
	struct lines lines = lines_over(text);
	for (struct cursor line; lines_next(&lines, &line);) {
		const uint8_t *start = line.at;
		if (is_comment(line))
			continue;
		struct listed_file file = { build_id_from_hex(take_word(&line)) };
		if (!file.build_id.size || !line.left) {
			skip_line(bundle, path, text, &lines, start, "BUILDID PATH");
			continue;
		}
		if (bundle_listed_path(bundle, &file.build_id))
			continue;
		file.path = take_path(bundle, path, line);
		if (!file.path || table_push(&bundle->listed_table,
					     hash_bytes(&file.build_id, sizeof file.build_id),
					     &bundle->listed, file) == NONE)
			return false;
	}
	return true;
}

// Steps over all of the line up to the end of `text`, if that is in it.
static bool skip_past(struct cursor *line, const char *text)
{
	const uint8_t *found = memmem(line->at, line->left, text, strlen(text));
	if (found)
		cursor_skip(line, found - line->at + strlen(text));
	return found;
}

static struct loaded_module *find_load(const struct bundle *bundle, const struct loaded_module *key,
				       uint64_t hash)
{
	table_for_each_match(index, &bundle->load_table, hash) {
		struct loaded_module *load = &bundle->loads.at[index];
		if (load->pid == key->pid && load->sequence == key->sequence)
			return load;
	}
	return NULL;
}

// The line is "SONAME NAME", and the second is the better unless it is only a placeholder.
static const char *take_module_name(struct bundle *bundle, struct cursor *line)
{
	struct bytes soname = take_word(line), name = cursor_rest(line);
	return input_keep_string(bundle->input, name.size && *name.at != '<' ? name : soname);
}

// Takes what follows the marker, and fails the cursor if that makes no sense.
static bool read_load_line(struct bundle *bundle, struct cursor *line)
{
	while (line->left && (*line->at == ' ' || *line->at == '\t'))
		cursor_skip(line, 1);
	struct loaded_module key = { .pid = (int32_t)take_decimal(line) };
	if (take_u8(line) != ':')
		cursor_fail(line);
	key.sequence = take_decimal(line);
	struct bytes part = take_word(line);
	int letter = part.size == 1 ? *part.at | 0x20 : 0;
	uint64_t hash = hash_mix(hash_u64(key.sequence), (uint32_t)key.pid);
	struct loaded_module *load = find_load(bundle, &key, hash);
	if (letter == 'a') {
		key.bias = take_hex(line);
		key.start = take_hex(line);
		key.end = take_hex(line);
		return line->failed || load ||
		       table_push(&bundle->load_table, hash, &bundle->loads, key) != NONE;
	}
	if (letter != 'b' && letter != 'c')
		cursor_fail(line);
	else if (load && !load->name && letter == 'b')
		load->build_id = build_id_from_hex(take_word(line));
	else if (load && !load->name)
		load->name = take_module_name(bundle, line);
	return true;
}

bool bundle_read_load_log(struct bundle *bundle, const char *path, struct bytes text)
{
	struct lines lines = lines_over(text);
	size_t load_lines = 0;
	for (struct cursor line; lines_next(&lines, &line);) {
		const uint8_t *start = line.at;
		if (skip_past(&line, LOAD_MARKER)) {
			load_lines++;
			if (!read_load_line(bundle, &line))
				return false;
			if (line.failed)
				skip_line(bundle, path, text, &lines, start, "a whole load line");
		} else if (skip_past(&line, "welcome to Zircon") ||
			   skip_past(&line, "welcome to lk/MP")) {
			bundle->loads.count = 0; // the machine has booted again
			table_free(&bundle->load_table);
			bundle->load_table = (struct table){ 0 };
		}
	}
	if (!load_lines)
		notify_warning(bundle->input->notifier,
			       "%s: has no " LOAD_MARKER " lines; boot with ldso.trace=true", path);
	return true;
}
