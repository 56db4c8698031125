// The `annotate` command's output: a function's source lines, and then its instructions.
#pragma once

#include <unspool/annotate.h>

#include "analysis/annotate/annotation.h"
#include "binary/find/sources.h"
#include "model/sink.h"

struct unspool_error *annotate_sink_new(const char *function,
					const struct unspool_annotate_opts *options,
					struct text *out, struct sink **sink) MUST_CHECK;

// The rest is shared by the files that write it.

struct annotator {
	const struct unspool_annotate_opts *options;
	struct annotation annotation;
	struct sources sources;
	// What is to be shown, in order. A line that is only there for context has no cost.
	VEC(struct annotated_line) lines;
};

// Whether instruction `index` is to be shown.
bool annotator_shows(const struct annotator *annotator, const struct listing *listing,
		     size_t index);
// Adds "NAME" or "NAME+0xOFFSET" for where an instruction leads; nothing if that has no name.
void annotator_add_target(const struct annotator *annotator,
			  const struct annotated_instruction *instruction, struct text *out);

void annotate_write_text(struct annotator *annotator, struct text *out);
void annotate_write_json(struct annotator *annotator, struct text *out);
