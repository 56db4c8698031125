// The calls that read a recording and write text to a stream.
#include "api/api.h"
#include "sink/annotate/annotate.h"
#include "sink/diff/diff.h"
#include "sink/doctor.h"
#include "sink/export/export.h"
#include "sink/info.h"
#include "sink/keep.h"
#include "sink/report/report.h"
#include "sink/report/window.h"
#include "sink/script/script.h"
#include "sink/trace/trace.h"

// Ends a call that wrote to `out`: flushes it if all went well, and frees it.
static struct unspool_error *finish_output(struct text *out, struct unspool_error *error)
{
	error = error_for_caller(error);
	if (!error)
		error = text_flush(out);
	text_free(out);
	return error;
}

// The flags that every output takes, and its own up to `last`.
#define OUTPUT_FLAGS_UP_TO(last) \
	(UNSPOOL_OUTPUT_JSON | UNSPOOL_OUTPUT_COLOR | (FLAGS_UP_TO(last) & ~UINT64_C(0xff)))

struct unspool_error *unspool_report(struct unspool_recording *recording,
				     const struct unspool_report_opts *opts, FILE *out)
{
	struct unspool_report_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OUTPUT_FLAGS_UP_TO(UNSPOOL_REPORT_IBS)));
	TRY(output_new(out, &output));
	return output_submit(recording, output,
			     report_sink_new(&options, &output->text, &output->sink));
}

struct unspool_error *unspool_window_report(struct unspool_window *window,
					    const struct unspool_report_opts *opts, FILE *out)
{
	struct unspool_report_opts options;
	struct text text = { .sink = out };
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OUTPUT_FLAGS_UP_TO(UNSPOOL_REPORT_IBS)));
	return finish_output(&text, window_report(window, &options, &text));
}

struct unspool_error *unspool_export(struct unspool_recording *recording,
				     const struct unspool_export_opts *opts, FILE *out)
{
	struct unspool_export_opts options;
	struct output *output;
	TRY(COPY_OPTIONS(&options, opts));
	TRY(output_new(out, &output));
	return output_submit(recording, output,
			     export_sink_new(&options, &output->text, &output->sink));
}

struct unspool_error *unspool_info(struct unspool_recording *recording,
				   const struct unspool_info_opts *opts, FILE *out)
{
	struct unspool_info_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OUTPUT_FLAGS_UP_TO(UNSPOOL_INFO_ENVIRONMENT)));
	TRY(output_new(out, &output));
	return output_submit(recording, output,
			     info_sink_new(&options, &output->text, &output->sink));
}

struct unspool_error *unspool_script(struct unspool_recording *recording,
				     const struct unspool_script_opts *opts, FILE *out)
{
	struct unspool_script_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OUTPUT_FLAGS_UP_TO(UNSPOOL_SCRIPT_HEADER)));
	TRY(output_new(out, &output));
	return output_submit(recording, output,
			     script_sink_new(&options, &output->text, &output->sink));
}

struct unspool_error *unspool_doctor(struct unspool_recording *recording,
				     const struct unspool_doctor_opts *opts, FILE *out)
{
	struct unspool_doctor_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, FLAGS_UP_TO(UNSPOOL_OUTPUT_COLOR)));
	TRY(output_new(out, &output));
	output->points_to_doctor = false;
	return output_submit(recording, output,
			     doctor_sink_new(&options, &output->text, &output->sink));
}

struct unspool_error *unspool_annotate(struct unspool_recording *recording, const char *function,
				       const struct unspool_annotate_opts *opts, FILE *out)
{
	struct unspool_annotate_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts,
				 OUTPUT_FLAGS_UP_TO(UNSPOOL_ANNOTATE_ONLY_SAMPLED)));
	TRY(output_new(out, &output));
	return output_submit(recording, output,
			     annotate_sink_new(function, &options, &output->text, &output->sink));
}

static struct unspool_error *read_side(struct unspool_recording *recording,
				       struct keep_sink *keeper)
{
	struct sink hint = doctor_hint_sink;
	return engine_run(&recording->engine, (struct sink *[]){ &hint, &keeper->sink }, 2);
}

struct unspool_error *unspool_diff(struct unspool_recording *before,
				   struct unspool_recording *after,
				   const struct unspool_diff_opts *opts, FILE *out,
				   uint64_t *regressions)
{
	struct unspool_diff_opts options;
	struct text text = { .sink = out };
	uint64_t unwanted;
	regressions = regressions ? regressions : &unwanted;
	*regressions = 0;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OUTPUT_FLAGS_UP_TO(UNSPOOL_DIFF_HTML)));
	TRY(diff_check_options(&options));
	TRY(check_not_gathering(before, "a diff") ?: check_not_gathering(after, "a diff"));
	unsigned needs = diff_needs(&options);
	CLEANUP(keep_sink_free) struct keep_sink old = keep_sink(needs), new = keep_sink(needs);
	TRY(read_side(before, &old));
	TRY(read_side(after, &new));
	const struct engine *larger = before->engine.max_output > after->engine.max_output
					      ? &before->engine
					      : &after->engine;
	text.limit = &larger->max_output;
	engine_limit_tables(larger);
	struct unspool_error *error = engine_end_table_limit(
		larger, diff_write(old.profile, new.profile, &options, &after->engine.notifier,
				   &text, regressions));
	return finish_output(&text,
			     engine_explain_output(larger, &text, error ?: text_flush(&text)));
}

struct unspool_error *unspool_trace(struct unspool_recording *recording,
				    const struct unspool_trace_opts *opts, FILE *out)
{
	struct unspool_trace_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OUTPUT_FLAGS_UP_TO(UNSPOOL_TRACE_BY_CPU)));
	TRY(output_new(out, &output));
	return output_submit(recording, output,
			     trace_sink_new(&options, &output->text, &output->sink));
}
