// The transforms that a read can have. A new one is a line here and in transforms.c.
#pragma once

#include "model/transform.h"

transform_maker ibs_filter_new, waits_new, leaks_new, field_labeler_new, trace_decoder_new,
	renamer_new, labeler_new, runtime_reader_new, teacher_new, stitcher_new, wait_trimmer_new;

// They are in the order of the chain, and end with NULL.
extern transform_maker *const transform_makers[];
