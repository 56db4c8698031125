#include "sink/doctor.h"

#include <math.h>

#include "analysis/doctor/dump_sizes.h"
#include "encode/terminal.h"
#include "sink/totals.h"
#include "sink/trust.h"

#define USUAL_COLUMNS 80
#define MAX_COLUMNS 100
#define MIN_TEXT_WIDTH 30
#define INDENT (PERCENT_WIDTH + 2)
#define BINARIES_SHOWN 5

static struct decimal amount_of(const struct diagnosis *diagnosis, uint64_t samples)
{
	return (struct decimal){ samples, diagnosis->weighed ? diagnosis->weighed->exponent : 0 };
}

static void write_json_share(struct json *json, const char *key, const char *percent_key,
			     uint64_t samples, const struct diagnosis *all)
{
	json_decimal(json, key, amount_of(all, samples));
	json_percent(json, percent_key, percent_of(samples, all->samples));
}

static void write_json_finding(struct json *json, const struct finding *finding,
			       const struct diagnosis *all)
{
	json_break_line(json);
	json_open_object(json, NULL);
	json_string(json, "cause", finding->key);
	json_string(json, "title", finding->title);
	json_decimal(json, "samples", amount_of(all, finding->samples));
	json_percent(json, "percent", finding->percent);
	json_decimal(json, "truncated", amount_of(all, finding->truncated));
	json_decimal(json, "unnamed", amount_of(all, finding->unnamed));
	json_string(json, "meaning", finding->meaning);
	json_string(json, "fix", finding->fix);
	json_string(json, "command", finding->command);
	if (finding->dump_size)
		json_unsigned(json, "dump_size", finding->dump_size);
	json_open_array(json, "binaries");
	vec_for_each(binary, &finding->binaries) {
		json_open_object(json, NULL);
		json_string(json, "path", binary->path);
		json_build_id(json, "build_id", &binary->module->identity.build_id);
		write_json_share(json, "samples", "percent", binary->samples, all);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_json(struct text *out, const struct profile *profile,
		       const struct diagnosis *diagnosis)
{
	struct json json = { .out = out };
	const struct diagnosis *all = diagnosis;
	json_open_object(&json, NULL);
	json_decimal(&json, "samples", amount_of(all, all->samples));
	json_trust(&json, &diagnosis->trust);
	json_event_types(&json, profile);
	write_json_share(&json, "whole", "whole_percent", diagnosis->whole, all);
	write_json_share(&json, "stitched", "stitched_percent", diagnosis->stitched, all);
	write_json_share(&json, "named", "named_percent", diagnosis->named, all);
	write_json_share(&json, "fully_named", "fully_named_percent", diagnosis->fully_named, all);
	write_json_share(&json, "affected", "affected_percent", diagnosis->affected, all);
	json_open_array(&json, "causes");
	vec_for_each(finding, &diagnosis->findings)
		write_json_finding(&json, finding, all);
	json_close_array(&json);
	json_close_object(&json);
	text_add_char(out, '\n');
}

// The words are broken at spaces. They are ASCII, or made so.
static void write_paragraph(const struct terminal *terminal, const char *label, const char *words)
{
	size_t room = terminal_room(terminal, INDENT + strlen(label), MIN_TEXT_WIDTH);
	for (bool is_first = true; *words; is_first = false) {
		size_t length = strlen(words);
		if (length > room) {
			const char *space = memrchr(words, ' ', room + 1);
			length = space ? (size_t)(space - words) : strcspn(words, " ");
		}
		text_format(terminal->out, "%*s%.*s\n", (int)(INDENT + strlen(label)),
			    is_first ? label : "", (int)length, words);
		words += length + (words[length] == ' ');
	}
}

static void write_share(const struct terminal *terminal, uint64_t samples, uint64_t all,
			const char *words)
{
	terminal_add_percent(terminal, percent_of(samples, all), false);
	text_format(terminal->out, "  %s\n", words);
}

static void write_binaries(const struct terminal *terminal, const struct finding *finding,
			   uint64_t all)
{
	size_t count = finding->binaries.count, shown = MIN(count, BINARIES_SHOWN);
	for (size_t i = 0; i < shown; i++) {
		text_add_repeated(terminal->out, ' ', INDENT);
		terminal_add_percent(terminal, percent_of(finding->binaries.at[i].samples, all),
				     false);
		text_add_string(terminal->out, "  ");
		text_add_printable(terminal->out, finding->binaries.at[i].path);
		text_add_char(terminal->out, '\n');
	}
	if (count > shown)
		text_format(terminal->out, "%*sand %zu more, which --json lists\n", 2 * INDENT, "",
			    count - shown);
}

static const char *effect_of(const struct finding *finding)
{
	if (finding->truncated)
		return finding->unnamed ? ", truncated or unnamed" : ", truncated";
	return finding->unnamed ? ", with unnamed frames" : "";
}

static struct phrase_text share_text(const struct diagnosis *diagnosis, uint64_t samples)
{
	return diagnosis->weighed ? samples_text(diagnosis->weighed, samples)
				  : counted_text(samples, diagnosis->noun);
}

static void write_finding(const struct terminal *terminal, const struct finding *finding,
			  const struct diagnosis *diagnosis)
{
	struct text *out = terminal->out;
	text_add_char(out, '\n');
	if (isnan(finding->percent))
		text_format(out, "%*s", PERCENT_WIDTH, "?");
	else
		terminal_add_percent(terminal, finding->percent, true);
	terminal_style(terminal, STYLE_BOLD);
	text_format(out, "  %s", finding->title);
	terminal_style(terminal, STYLE_PLAIN);
	if (isnan(finding->percent))
		text_add_string(out, " (nothing says how much is missing)\n");
	else
		text_format(out, " (%s%s)\n",
			    finding->cause == CAUSE_RECORDS_LOST
				    ? counted_text(finding->samples, "record").text
				    : share_text(diagnosis, finding->samples).text,
			    finding->cause == CAUSE_NO_STACKS ? "" : effect_of(finding));
	CLEANUP(text_free) struct text meaning = { 0 };
	text_add_printable(&meaning, finding->meaning);
	write_paragraph(terminal, "", text_string(&meaning) ? meaning.at : "");
	write_binaries(terminal, finding, diagnosis->samples);
	write_paragraph(terminal, "Fix: ", finding->fix);
	if (!finding->command)
		return;
	terminal_style(terminal, STYLE_CYAN);
	text_format(out, "%*s%s", (int)(INDENT + strlen("Fix:   ")), "", finding->command);
	terminal_style(terminal, STYLE_PLAIN);
	text_add_char(out, '\n');
}

static void write_modes(struct text *out, const struct profile *profile)
{
	vec_for_each(event_type, &profile->event_types) {
		if (!event_type->samples ||
		    (event_type->modes != SAMPLED_USER && event_type->modes != SAMPLED_KERNEL))
			continue;
		text_add_char(out, '\n');
		text_add_printable(out, event_type->name);
		text_format(out, " sampled %s: the rest of the time is not in it.\n",
			    modes_text(event_type->modes));
	}
}

static void write_text(const struct terminal *terminal, const struct profile *profile,
		       const struct diagnosis *diagnosis)
{
	uint64_t all = diagnosis->samples;
	text_format(terminal->out, "%s\n", share_text(diagnosis, all).text);
	if (all) {
		write_share(terminal, diagnosis->whole, all, "have a whole stack");
		if (diagnosis->stitched)
			write_share(terminal, diagnosis->stitched, all, "owe it to --stitch");
		write_share(terminal, diagnosis->named, all,
			    same_string(diagnosis->noun, "sample")
				    ? "have a name for the sampled function"
				    : "have a name for their function");
		write_share(terminal, diagnosis->fully_named, all, "have a name for every frame");
	}
	write_modes(terminal->out, profile);
	vec_for_each(finding, &diagnosis->findings)
		write_finding(terminal, finding, diagnosis);
	if (all && !diagnosis->findings.count)
		text_add_string(terminal->out, "\nNothing is missing.\n");
}

struct doctor_sink {
	struct sink sink;
	struct unspool_doctor_opts options;
	struct text *out;
	struct dump_sizes sizes;
};

static struct unspool_error *observe(struct sink *sink, const struct profile *profile,
				     const struct observed_sample *sample)
{
	return dump_sizes_observe(&container_of(sink, struct doctor_sink, sink)->sizes, profile,
				  sample);
}

static struct unspool_error *write_diagnosis(struct sink *sink, const struct profile *profile,
					     bool is_last)
{
	(void)is_last;
	const struct doctor_sink *doctor = container_of(sink, struct doctor_sink, sink);
	const struct unspool_doctor_opts *options = &doctor->options;
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = { 0 };
	TRY(diagnose(profile, NONE, &diagnosis));
	TRY(dump_sizes_advise(&doctor->sizes, profile, &diagnosis));
	struct terminal terminal = {
		.out = doctor->out,
		.columns = options->columns ? MIN(options->columns, MAX_COLUMNS) : USUAL_COLUMNS,
		.has_color = options->flags & UNSPOOL_OUTPUT_COLOR,
	};
	if (options->flags & UNSPOOL_OUTPUT_JSON)
		write_json(doctor->out, profile, &diagnosis);
	else
		write_text(&terminal, profile, &diagnosis);
	return NULL;
}

static void release(struct sink *sink)
{
	dump_sizes_free(&container_of(sink, struct doctor_sink, sink)->sizes);
}

// Neither inlined calls nor demangling change a verdict, so it does not ask for shown names.
struct unspool_error *doctor_sink_new(const struct unspool_doctor_opts *options, struct text *out,
				      struct sink **sink)
{
	struct doctor_sink doctor = {
		{ NEED_STACKS | NEED_DECODED_TRACES, .sample = observe, .flush = write_diagnosis,
		  .release = release },
		*options,
		out,
	};
	return sink_copy(&doctor.sink, sizeof doctor, sink);
}

static struct unspool_error *hint(struct sink *sink, const struct profile *profile, bool is_last)
{
	if (is_last)
		diagnosis_warn(profile, sink->read->notifier);
	return NULL;
}

// A share of only the latest samples would mislead. Whoever reads the file gets the hint.
static void give_no_hint(struct sink *sink)
{
	sink->flush = NULL;
}

const struct sink doctor_hint_sink = { .forget = give_no_hint, .flush = hint };
