// What a capture says of the machine and of the command that was recorded.
#include "base/lines.h"
#include "model/private.h"
#include "source/sysprof/reader.h"

#define KEY_SIZE 40

static bool is_text(struct bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && bytes_start_with(bytes, text, bytes.size);
}

// Takes one item of a list, which is either a GLib key file's ("a;b;") or a GVariant's text
// ("['a', 'b']"), or has an item on each line.
static void take_item(struct cursor *c, uint8_t separator, struct text *item)
{
	uint8_t quote = 0;
	while (c->left) {
		uint8_t letter = take_u8(c);
		if (letter == '\\' && separator != '\n' && c->left) {
			letter = take_u8(c);
			letter = letter == 'n' ? '\n' : letter == 's' ? ' ' : letter;
		} else if (separator == ',' && !quote) {
			if (letter == separator)
				return;
			quote = letter == '\'' || letter == '"' ? letter : 0;
			continue;
		} else if (letter == quote) {
			quote = 0;
			continue;
		} else if (letter == separator && !quote) {
			return;
		}
		text_add_char(item, (char)letter);
	}
}

static uint8_t separator_of(struct bytes list)
{
	return bytes_start_with(list, "['", 2) || bytes_start_with(list, "[\"", 2) ? ',' : '\n';
}

static void add_environment(struct input *input, struct bytes list, uint8_t separator)
{
	CLEANUP(text_free) struct text item = { 0 };
	for (struct cursor c = cursor_over(list, false); c.left; item.size = 0) {
		take_item(&c, separator, &item);
		if (item.size)
			(void)vec_push(&input->environment,
				       input_keep_string(input, text_bytes(&item)));
	}
}

static void add_command(struct input *input, struct bytes list, uint8_t separator)
{
	CLEANUP(text_free) struct text line = { 0 };
	for (struct cursor c = cursor_over(list, false); c.left;) {
		take_item(&c, separator, &line);
		text_add_char(&line, '\0');
	}
	input_add_command(input, text_bytes(&line));
}

// Sysprof 3 keeps all of its settings in one value, as lines of KEY=VALUE.
static void read_old_settings(struct input *input, struct bytes text)
{
	static const char environment[] = "spawn-env=", command[] = "spawn-argv=";
	struct lines lines = lines_over(text);
	for (struct cursor line; lines_next(&lines, &line);) {
		struct bytes setting = cursor_rest(&line);
		if (bytes_start_with(setting, environment, strlen(environment)))
			add_environment(input, bytes_from(setting, strlen(environment)), ';');
		else if (bytes_start_with(setting, command, strlen(command)))
			add_command(input, bytes_from(setting, strlen(command)), ';');
	}
}

// Only keys that are known to hold no secret become facts.
void sysprof_note_metadata(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	struct input *input = reader->input;
	struct origin *origin = &input->origin;
	struct cursor *c = &frame->body;
	if (!cursor_has(c, KEY_SIZE))
		return;
	struct bytes key = sysprof_take_field(c, KEY_SIZE), value = sysprof_take_field(c, c->left);
	const char *text = input_keep_string(input, value);
	if (is_text(key, "local-profiler")) {
		reader->has_old_metadata = true;
		read_old_settings(input, value);
	} else if (is_text(key, "org.gnome.sysprof.version")) {
		reader->has_version = true;
		input_add_fact(input, "recorder_version", text);
	} else if (is_text(key, "uname.machine")) {
		origin->arch = arch_from_name(text);
	} else if (is_text(key, "uname.release")) {
		origin->kernel_release = *text ? text : NULL;
	} else if (is_text(key, "hostname")) {
		origin->hostname = *text ? text : NULL;
	} else if (is_text(key, "n-cpu")) {
		input_add_fact(input, "cpus", text);
	} else if (is_text(key, "spawnable.argv")) {
		add_command(input, value, separator_of(value));
	} else if (is_text(key, "spawnable.environ")) {
		add_environment(input, value, separator_of(value));
	}
}

// The rest of the first line that starts with `key`, after the `separator`.
static const char *find_setting(struct sysprof_reader *reader, const char *path, const char *key,
				uint8_t separator)
{
	struct lines lines = lines_over(sysprof_contents(reader, sysprof_find_file(reader, path)));
	for (struct cursor line; lines_next(&lines, &line);) {
		if (!bytes_start_with(cursor_rest(&line), key, strlen(key)))
			continue;
		while (line.left && take_u8(&line) != separator)
			;
		while (line.left && (*line.at == ' ' || *line.at == '"'))
			cursor_skip(&line, 1);
		line.left -= line.left && line.at[line.left - 1] == '"';
		return input_keep_string(reader->input, cursor_rest(&line));
	}
	return NULL;
}

// Older captures do not name their CPU, but the run-time linker's file does.
static enum arch arch_of_maps(const struct sysprof_reader *reader)
{
	static const struct {
		const char *name;
		enum arch arch;
	} linkers[] = {
		{ "ld-linux-x86-64.", ARCH_X86_64 },   { "ld-musl-x86_64.", ARCH_X86_64 },
		{ "ld-linux-aarch64.", ARCH_AARCH64 }, { "ld-musl-aarch64.", ARCH_AARCH64 },
		{ "ld-linux-riscv64", ARCH_RISCV64 },
	};
	vec_for_each(task, &reader->tasks)
		vec_for_each(map, &task->maps)
			for (size_t i = 0; i < ARRAY_SIZE(linkers); i++)
				if (starts_with(base_name(map->map.path), linkers[i].name))
					return linkers[i].arch;
	return ARCH_UNKNOWN;
}

// Of x86 CPUs, all but the oldest run a 64-bit kernel.
static enum arch arch_of_cpu(struct sysprof_reader *reader)
{
	const char *flags = find_setting(reader, "/proc/cpuinfo", "flags", ':');
	return !flags ? ARCH_UNKNOWN : strstr(flags, " lm ") ? ARCH_X86_64 : ARCH_I386;
}

void sysprof_describe_machine(struct sysprof_reader *reader)
{
	struct input *input = reader->input;
	struct origin *origin = &input->origin;
	if (origin->arch == ARCH_UNKNOWN)
		origin->arch = reader->arch_of_registers;
	if (origin->arch == ARCH_UNKNOWN)
		origin->arch = arch_of_maps(reader);
	if (origin->arch == ARCH_UNKNOWN)
		origin->arch = arch_of_cpu(reader);
	input_add_fact(input, "cpu", find_setting(reader, "/proc/cpuinfo", "model name", ':'));
	input_add_fact(input, "system",
		       find_setting(reader, "/etc/os-release", "PRETTY_NAME", '='));
	origin->kallsyms = sysprof_contents(reader, sysprof_find_file(reader, "/proc/kallsyms"));
}
