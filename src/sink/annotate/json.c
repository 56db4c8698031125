// An annotation for programs to read.
#include "encode/terminal.h"
#include "sink/annotate/annotate.h"
#include "sink/trust.h"

static void write_amount(const struct annotator *annotator, struct json *json, const char *key,
			 uint64_t amount)
{
	const struct annotation *annotation = &annotator->annotation;
	json_decimal(json, key,
		     event_type_amount(&annotation->profile->event_types.at[annotation->event_type],
				       amount));
}

static void write_spent(const struct annotator *annotator, struct json *json,
			const struct spent *spent)
{
	write_amount(annotator, json, "self", spent->self);
	write_amount(annotator, json, "total", spent->total);
	write_amount(annotator, json, "self_samples", spent->self_samples);
	write_amount(annotator, json, "total_samples", spent->total_samples);
}

static void write_place(struct json *json, const char *file, uint32_t line)
{
	json_string(json, "file", file);
	if (line)
		json_unsigned(json, "line", line);
	else
		json_null(json, "line");
}

static void write_line(struct annotator *annotator, struct json *json,
		       const struct annotated_line *line)
{
	const struct names *names = &annotator->annotation.profile->names;
	json_break_line(json);
	json_open_object(json, NULL);
	write_place(json, line->file, line->line);
	json_string(json, "text",
		    line->file ? sources_line(&annotator->sources, line->file, line->line) : NULL);
	write_spent(annotator, json, &line->spent);
	json_open_array(json, "callees");
	vec_for_each(call, &line->calls) {
		json_open_object(json, NULL);
		json_string(json, "name", function_name(names, call->function));
		json_bool(json, "inlined", call->is_inlined);
		write_amount(annotator, json, "total", call->spent.total);
		write_amount(annotator, json, "total_samples", call->spent.total_samples);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_instruction(const struct annotator *annotator, struct json *json,
			      const struct annotated_instruction *instruction)
{
	const struct names *names = &annotator->annotation.profile->names;
	const struct location *locations = names->locations.at;
	uint32_t own = annotation_location_in(&annotator->annotation, instruction->frame);
	CLEANUP(text_free) struct text target = { 0 };
	annotator_add_target(annotator, instruction, &target);
	json_break_line(json);
	json_open_object(json, NULL);
	json_address(json, "address", instruction->address);
	json_string(json, "text", instruction->text);
	json_string(json, "target", target.size ? text_string(&target) : NULL);
	write_place(json, locations[own].file, locations[own].line);
	write_spent(annotator, json, &instruction->spent);
	json_open_array(json, "inlined_calls");
	for (uint32_t i = own; i-- > names->frames.at[instruction->frame].first;) {
		json_open_object(json, NULL);
		json_string(json, "name", function_name(names, locations[i].function));
		write_place(json, locations[i].file, locations[i].line);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_listing(const struct annotator *annotator, struct json *json,
			  const struct listing *listing)
{
	const struct names *names = &annotator->annotation.profile->names;
	json_break_line(json);
	json_open_object(json, NULL);
	json_string(json, "symbol", function_name(names, listing->function));
	json_string(json, "dso", listing->module->path);
	write_spent(annotator, json, &listing->spent);
	json_open_array(json, "instructions");
	for (size_t i = 0; i < listing->instructions.count; i++)
		if (annotator_shows(annotator, listing, i))
			write_instruction(annotator, json, &listing->instructions.at[i]);
	json_close_array(json);
	json_close_object(json);
}

void annotate_write_json(struct annotator *annotator, struct text *out)
{
	const struct annotation *annotation = &annotator->annotation;
	const struct profile *profile = annotation->profile;
	const struct profile_event_type *event_type =
		&profile->event_types.at[annotation->event_type];
	struct json json = { out };
	json_open_object(&json, NULL);
	json_string(&json, "name", function_name(&profile->names, annotation->function));
	json_string(&json, "event", event_type->name);
	json_string(&json, "unit", unit_name(event_type->unit));
	json_event_type_totals(&json, event_type);
	struct trust trust = profile_trust(profile);
	json_trust(&json, &trust);
	write_spent(annotator, &json, &annotation->spent);
	json_open_array(&json, "lines");
	vec_for_each(line, &annotator->lines)
		write_line(annotator, &json, line);
	json_close_array(&json);
	json_open_array(&json, "code");
	if (!(annotator->options->flags & UNSPOOL_ANNOTATE_NO_INSTRUCTIONS))
		vec_for_each(listing, &annotation->listings)
			write_listing(annotator, &json, listing);
	json_close_array(&json);
	json_close_object(&json);
	text_add_char(out, '\n');
}
