#include "sink/export/export.h"

#include <strings.h>

#include "pt/trace.h"

// Where endings overlap, the longer comes first.
static const struct export_format *const formats[] = {
	&folded_export,	  &svg_export,	     &html_export,    &pprof_export, &firefox_export,
	&perfetto_export, &callgrind_export, &pmcstat_export, &jsonl_export, &otlp_export,
};

static bool has_ending(const char *path, const char *ending)
{
	size_t length = strlen(path), ending_length = strlen(ending);
	return length >= ending_length && strcasecmp(path + length - ending_length, ending) == 0;
}

const char *unspool_export_format_of(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats[i]->endings); j++)
			if (formats[i]->endings[j] && has_ending(path, formats[i]->endings[j]))
				return formats[i]->name;
	return NULL;
}

static struct unspool_error *find_format(const char *name, const struct export_format **format)
{
	CLEANUP(text_free) struct text known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		*format = formats[i];
		if (strcasecmp(formats[i]->name, name) == 0)
			return NULL;
		text_format(&known, "%s%s", i ? ", " : "", formats[i]->name);
	}
	TRY_ALLOC(text_string(&known));
	return error_new(UNSPOOL_ERROR_USAGE, "there is no format '%s'; choose from: %s", name,
			 known.at);
}

struct export_sink {
	struct sink sink;
	struct export export;
	const struct export_format *format;
	bool has_written_trace;
};

static struct unspool_error *write_trace(struct sink *sink, struct trace *trace)
{
	struct export_sink *exporter = container_of(sink, struct export_sink, sink);
	if (exporter->has_written_trace)
		return error_new(UNSPOOL_ERROR_USAGE, "%s: this output has room for one trace",
				 trace->input->name);
	exporter->has_written_trace = true;
	return exporter->format->write_trace(sink->read, trace, exporter->export.out);
}

static struct unspool_error *write_profile(struct sink *sink, const struct profile *profile,
					   bool is_last)
{
	(void)is_last;
	struct export_sink *exporter = container_of(sink, struct export_sink, sink);
	exporter->export.notifier = sink->read->notifier;
	exporter->export.read = sink->read;
	return exporter->has_written_trace ? NULL
					   : exporter->format->write(profile, &exporter->export);
}

static struct unspool_error *write_sample(struct sink *sink, const struct profile *profile,
					  const struct observed_sample *sample)
{
	struct export_sink *exporter = container_of(sink, struct export_sink, sink);
	return exporter->format->write_sample(profile, sample, exporter->export.out);
}

static struct unspool_error *peek(struct sink *sink, const struct input *input,
				  const struct event *event, struct system *system)
{
	(void)system;
	struct export_sink *exporter = container_of(sink, struct export_sink, sink);
	return exporter->format->peek(&exporter->export.state, input, event);
}

static void release(struct sink *sink)
{
	struct export_sink *exporter = container_of(sink, struct export_sink, sink);
	if (exporter->export.state)
		exporter->format->free_state(exporter->export.state);
}

struct unspool_error *export_sink_new(const struct unspool_export_opts *options, struct text *out,
				      struct sink **sink)
{
	struct export_sink exporter = { .export = { *options, out } };
	TRY(find_format(options->format ? options->format : "folded", &exporter.format));
	exporter.sink.needs = NEEDS_OF_A_PROFILE | exporter.format->needs;
	exporter.sink.flush = exporter.format->write ? write_profile : NULL;
	exporter.sink.sample = exporter.format->write_sample ? write_sample : NULL;
	exporter.sink.peek = exporter.format->peek ? peek : NULL;
	exporter.sink.release = release;
	if (exporter.format->write_trace) {
		exporter.sink.needs &= ~NEED_DECODED_TRACES;
		exporter.sink.trace = write_trace;
	}
	return sink_copy(&exporter.sink, sizeof exporter, sink);
}
