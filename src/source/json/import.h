// What the readers of JSON profiles share. Each turns the tree into records while the input is
// opened, and the records are then yielded in time order.
//
// A call that fails leaves its error in the tree, and gives NULL or NONE if it gives anything.
#pragma once

#include "source/json/dom.h"

#define NO_TIME INT64_MIN
// These are the powers of ten that turn each unit into nanoseconds.
enum {
	FROM_SECONDS = 9,
	FROM_MILLISECONDS = 6,
	FROM_MICROSECONDS = 3,
};

struct import_thread {
	int32_t pid, tid;
	struct task_names names;
};

struct import_record {
	int64_t time; // This is in nanoseconds from any origin, or NO_TIME.
	const struct import_thread *thread;
	uint8_t kind;	// This is EVENT_SAMPLE, EVENT_MARK or EVENT_COUNTER.
	bool is_span;	// A sample's weight is the time up to its own.
	uint32_t index; // This is a sample's event type, or a reading's counter.
	union {
		struct {
			const struct resolved_frame *stack; // It may be NULL.
			struct decimal weight;
			uint64_t count; // Zero means one.
		};
		const struct mark *mark;
		double value;
	};
};

struct import {
	struct dom dom;
	struct arena arena; // It holds what the records point to.
	VEC(struct import_record) records;
	size_t next;
	int64_t time_shift;
	uint64_t frames_left; // The samples' stacks may have so many more frames in all.
	VEC(const struct resolved_frame *) calls;
	struct table call_index;
	struct table module_index; // It finds the modules of scripts by their paths.
};

// One kind of JSON profile.
struct json_dialect {
	struct input_format format;
	bool (*claims)(struct dom_node root);
	void (*read)(struct import *import);
};

extern const struct json_dialect firefox_dialect, speedscope_dialect, cpuprofile_dialect;

#define JSON_INPUT_FORMAT(name)                                  \
	{                                                        \
		name, .next = import_next, .close = import_close \
	}

// A copy that lives as long as the input.
void *import_keep(struct import *import, const void *item, size_t size);
// The index of the event type of this name, which is added if it is new.
uint32_t import_event_type(struct import *import, struct event_type event_type);
// The module of code that has only a source file, or with NULL not even that.
struct table_module *import_script(struct import *import, const char *path);
// Says where in its file a function starts, which tells it from its namesakes there.
static inline void import_define(struct source_frame *source, uint32_t line, uint32_t column)
{
	source->definition.line = line;
	source->definition.column = column;
}

// The frame of a function that has no address. Each call makes a new one.
struct resolved_frame import_function(struct import *import, struct source_frame source);
// The stack in which `caller`, which may be NULL, calls `frame`. Equal stacks are one.
const struct resolved_frame *import_call(struct import *import, struct dom_node place,
					 const struct resolved_frame *caller,
					 struct resolved_frame frame);
// Counts frames against the limit on how far a file may expand.
void import_spend(struct import *import, struct dom_node place, uint64_t frames);
void import_add(struct import *import, struct dom_node place, struct import_record record);
// Adds a difference to a time.
int64_t import_later(struct import *import, struct dom_node delta, int64_t time, int exponent);
// Sorts the records by time, and keeps the order of those that have the same.
void import_sort(struct import *import);

struct unspool_error *import_next(struct input *input, struct arena *arena, struct event *event);
void import_close(struct input *input);
