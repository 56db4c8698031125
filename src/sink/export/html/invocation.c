#include "sink/export/html/invocation.h"

#include <inttypes.h>
#include <sys/stat.h>

// Whether its name is enough to read it again, which is not so for a pipe or a bare trace.
static bool is_named_by_path(const struct input *input)
{
	struct stat file;
	return stat(input->name, &file) == 0 &&
	       (S_ISDIR(file.st_mode) || (S_ISREG(file.st_mode) && input->format->recognises));
}

// `value` is NULL for an option that takes none.
static void add_option(struct json *json, const char *name, const char *value)
{
	json_open_array(json, NULL);
	json_string(json, NULL, name);
	if (value)
		json_printable(json, NULL, value);
	json_close_array(json);
}

static void add_if_given(struct json *json, const char *name, const char *value)
{
	if (value)
		add_option(json, name, value);
}

static void add_each(struct json *json, const char *name, const char *const *values)
{
	for (; values && *values; values++)
		add_option(json, name, *values);
}

static void add_flag(struct json *json, const char *name, bool is_set)
{
	if (is_set)
		add_option(json, name, NULL);
}

static void add_count(struct json *json, const char *name, uint64_t count)
{
	char digits[24];
	snprintf(digits, sizeof digits, "%" PRIu64, count);
	add_if_given(json, name, count ? digits : NULL);
}

static void add_filters(struct json *json, const struct unspool_open_opts *options)
{
	json_open_array(json, "filters");
	add_if_given(json, "pid", options->pids);
	add_if_given(json, "tid", options->tids);
	add_if_given(json, "comm", options->comms);
	add_if_given(json, "thread", options->thread_names);
	add_if_given(json, "cpu", options->cpus);
	add_if_given(json, "event", options->events);
	add_if_given(json, "dso", options->dsos);
	add_if_given(json, "time", options->time);
	add_each(json, "label", options->labels);
	add_each(json, "focus", options->focus);
	add_each(json, "ignore", options->ignore);
	add_each(json, "hide", options->hide);
	add_flag(json, "kernel", options->flags & UNSPOOL_ONLY_KERNEL);
	add_flag(json, "user", options->flags & UNSPOOL_ONLY_USER);
	add_flag(json, "mmio", options->flags & UNSPOOL_ONLY_MMIO);
	add_count(json, "ldlat", options->load_latency);
	add_count(json, "oplat", options->op_latency);
	json_close_array(json);
}

static void add_settings(struct json *json, const struct unspool_open_opts *options)
{
	json_open_array(json, "settings");
	add_if_given(json, "weight", options->flags & UNSPOOL_WEIGHT_SAMPLES ? "samples" : NULL);
	add_flag(json, "no-inline", options->flags & UNSPOOL_NO_INLINE);
	add_flag(json, "no-demangle", options->flags & UNSPOOL_NO_DEMANGLE);
	add_flag(json, "no-debuginfod", options->flags & UNSPOOL_NO_DEBUGINFOD);
	add_flag(json, "stitch", options->flags & UNSPOOL_STITCH);
	add_if_given(json, "event-name", options->event_names);
	add_if_given(json, "sysroot", options->sysroot);
	add_each(json, "search", options->search);
	add_if_given(json, "kallsyms", options->kallsyms);
	add_if_given(json, "vmlinux", options->vmlinux);
	add_if_given(json, "guestmount", options->guestmount);
	add_if_given(json, "guestkallsyms", options->guestkallsyms);
	add_if_given(json, "guestmodules", options->guestmodules);
	add_if_given(json, "guestvmlinux", options->guestvmlinux);
	json_close_array(json);
}

void html_add_paths(struct json *json, const struct read *read)
{
	json_open_array(json, "paths");
	for (size_t i = 0; i < read->input_count; i++) {
		if (is_named_by_path(read->inputs[i]))
			json_printable(json, NULL, read->inputs[i]->name);
		else
			json_null(json, NULL);
	}
	json_close_array(json);
}

void html_add_options(struct json *json, const struct unspool_open_opts *options)
{
	add_filters(json, options);
	add_settings(json, options);
}
