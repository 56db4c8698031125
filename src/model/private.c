// Of a command line, only the name of the recorded program may be passed on.
//
// The line is often the recorder's own, with the program after the recorder's options. An option
// that we do not know counts as having no value. So a mistake takes one of the recorder's words for
// the program, and never one of the program's arguments.
#include "model/private.h"

#include <ctype.h>

#include "base/lines.h"

#define LONGEST_COMM 15

// The options of a recorder that take the next word as their value.
struct recorder_syntax {
	const char *name;
	const char *letters;
	const char *letters_with_optional_value; // Such a value is the rest of the same word.
	const char *long_options;		 // Each is followed by a space.
	bool always_writes_dashes; // "--" comes before the program, so no option matters.
};

static const struct recorder_syntax recorders[] = {
	{ "perf", "cCDeFGjkmoprtu", "ISz",
	  "affinity branch-filter call-graph cgroup clang-opt clang-path clockid control count cpu"
	  " delay event filter freq max-size mmap-flush mmap-pages num-thread-synthesize"
	  " off-cpu-thresh output pid proc-map-timeout realtime setup-filter switch-max-files"
	  " switch-output-event synth tid uid vmlinux " },
	{ "simpleperf", "cefjmopt", "",
	  "add-counter add-meta-info addr-filter app aux-buffer-size binary call-graph"
	  " callchain-joiner-min-matching-nodes clockid cpu cpu-percent delay duration kprobe log"
	  " size-limit start_profiling_fd stop-signal-fd symfs tp-filter user-buffer-size " },
	{ "unspool", .always_writes_dashes = true },
};

static bool is_word(struct bytes word, const char *text)
{
	return word.size == strlen(text) && bytes_start_with(word, text, word.size);
}

static struct bytes take_until(struct cursor *c, char separator)
{
	const uint8_t *end = c->left ? memchr(c->at, separator, c->left) : NULL;
	struct bytes word = take_bytes(c, end ? (size_t)(end - c->at) : c->left);
	cursor_skip(c, end != NULL);
	return word;
}

// Distributions add the kernel's version to the name, as in "perf_5.10".
static const struct recorder_syntax *recorder_named(struct bytes path)
{
	const uint8_t *slash = path.size ? memrchr(path.at, '/', path.size) : NULL;
	struct bytes name = slash ? bytes_from(path, slash + 1 - path.at) : path;
	for (size_t i = 0; i < ARRAY_SIZE(recorders); i++) {
		size_t length = strlen(recorders[i].name);
		if (bytes_start_with(name, recorders[i].name, length) &&
		    (name.size == length ||
		     (name.size > length + 1 && isdigit(name.at[length + 1]))))
			return &recorders[i];
	}
	return NULL;
}

static bool takes_next_word(const struct recorder_syntax *syntax, struct bytes option)
{
	if (bytes_start_with(option, "--", 2)) {
		struct cursor names = cursor_over_string(syntax->long_options);
		while (names.left) {
			struct bytes name = take_until(&names, ' ');
			if (name.size == option.size - 2 &&
			    !memcmp(name.at, option.at + 2, name.size))
				return true;
		}
		return false;
	}
	for (size_t i = 1; i < option.size; i++) {
		if (strchr(syntax->letters_with_optional_value, option.at[i]))
			return false;
		if (strchr(syntax->letters, option.at[i]))
			return i + 1 == option.size;
	}
	return false;
}

// The first word that is no option. Without a `syntax` an option's value cannot be told from it,
// and the result is then empty.
static struct bytes take_operand(struct cursor *c, char separator,
				 const struct recorder_syntax *syntax)
{
	while (c->left) {
		struct bytes word = take_until(c, separator);
		if (is_word(word, "--")) {
			word = take_until(c, separator);
			return bytes_start_with(word, "-", 1) ? (struct bytes){ 0 } : word;
		}
		if (!bytes_start_with(word, "-", 1))
			return word;
		if (!syntax)
			break;
		if (takes_next_word(syntax, word))
			take_until(c, separator);
	}
	return (struct bytes){ 0 };
}

// Empty if the recorder started no program. `perf mem record` and its like have other options.
static struct bytes recorded_program(struct cursor *c, char separator,
				     const struct recorder_syntax *syntax)
{
	if (syntax->always_writes_dashes) {
		while (c->left && !is_word(take_until(c, separator), "--"))
			;
		return take_until(c, separator);
	}
	if (is_word(take_operand(c, separator, syntax), "record"))
		return take_operand(c, separator, syntax);
	if (is_word(take_until(c, separator), "record"))
		return take_operand(c, separator, NULL);
	return (struct bytes){ 0 };
}

static const char *program_of(struct input *input, struct bytes line, char separator)
{
	struct cursor c = cursor_over(line, false);
	struct bytes first = take_until(&c, separator);
	const struct recorder_syntax *syntax = recorder_named(first);
	struct bytes program = syntax ? recorded_program(&c, separator, syntax) : first;
	program = program.size ? program : first;
	// A word such as TOKEN=1234 sets a variable.
	return program.size && !memchr(program.at, '=', program.size)
		       ? input_keep_string(input, program)
		       : NULL;
}

const char *public_part_of_fact(struct input *input, const char *key, const char *value)
{
	if (!same_string(key, "command"))
		return value;
	return program_of(input, (struct bytes){ (const uint8_t *)value, strlen(value) }, ' ');
}

void input_set_public_value(struct input *input, const char *key, const char *public_value)
{
	vec_for_each(fact, &input->facts)
		if (same_string(fact->key, key))
			fact->public_value = public_value;
}

void input_add_command(struct input *input, struct bytes words)
{
	CLEANUP(text_free) struct text line = { 0 };
	for (size_t i = 0; i + 1 < words.size; i++)
		text_add_char(&line, words.at[i] ? (char)words.at[i] : ' ');
	input_add_fact(input, "command", text_string(&line));
	// A list of one word can be a whole line, so then only its spaces count.
	if (line.size && memchr(words.at, '\0', words.size - 1))
		input_set_public_value(input, "command", program_of(input, words, '\0'));
}

bool program_has_comm(const char *program, const char *comm)
{
	const char *name = base_name(program);
	return strlen(comm) == LONGEST_COMM ? starts_with(name, comm) : same_string(name, comm);
}
