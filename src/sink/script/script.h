// Samples as text, in the layout of `perf script`.
#pragma once

#include <unspool/script.h>

#include "encode/async_writer.h"
#include "model/sink.h"
#include "profile/observed.h"

struct unspool_error *script_sink_new(const struct unspool_script_opts *options, struct text *out,
				      struct sink **sink) MUST_CHECK;

// fields.c

enum script_field {
	SHOW_COMM = 1 << 0,
	SHOW_PID = 1 << 1,
	SHOW_TID = 1 << 2,
	SHOW_CPU = 1 << 3,
	SHOW_TIME = 1 << 4,
	SHOW_PERIOD = 1 << 5,
	SHOW_EVENT = 1 << 6,
	SHOW_TRACE = 1 << 7,
	SHOW_ADDR = 1 << 8,
	SHOW_IP = 1 << 9,
	SHOW_SYM = 1 << 10,
	SHOW_SYMOFF = 1 << 11,
	SHOW_DSO = 1 << 12,
	SHOW_DSOFF = 1 << 13,
	SHOW_SRCLINE = 1 << 14,
};

// How the user changed the usual fields.
struct field_choice {
	bool replaces;
	unsigned added, dropped;
};

struct script_fields {
	struct field_choice of_tracepoints, of_others;
};

// `list` may be NULL.
struct unspool_error *script_fields_parse(struct script_fields *fields, const char *list)
	MUST_CHECK;
unsigned script_fields_of(const struct script_fields *fields, bool is_tracepoint, bool has_stacks);

// frames.c

// A frame's text is the same in each sample, so it is made once. A zeroed one is empty. It is for
// one input, since the kernel's addresses differ between them.
struct frame_texts {
	struct arena arena;
	VEC(struct frame_text) of_frames;
};

// The lines of a stack, each with its newline. False if memory ran out.
bool script_add_stack(struct frame_texts *texts, const struct profile *profile,
		      const struct observed_sample *sample, unsigned fields, uint64_t max_stack,
		      struct async_writer *async_writer) MUST_CHECK;
// Leaves it empty.
void frame_texts_free(struct frame_texts *texts);
// An address, and what the fields say about the profile's `frame`, which may be NONE.
void script_add_place(const struct profile *profile, uint32_t frame, uint64_t address,
		      unsigned fields, struct text *out);

// Right-aligned in `width` columns, which are at most 20.
static inline void script_add_number(struct text *out, uint64_t value, unsigned base, size_t width,
				     char padding)
{
	char digits[20];
	size_t first = sizeof digits;
	memset(digits, padding, sizeof digits);
	do {
		digits[--first] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	first = MIN(first, sizeof digits - width);
	text_add(out, digits + first, sizeof digits - first);
}
