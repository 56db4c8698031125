#include "transform/transforms.h"

// Renaming comes after all that add event types. Teaching comes after runtimes, which take
// away the dumps that only they can walk.
transform_maker *const transform_makers[] = {
	ibs_filter_new,	   waits_new,	 leaks_new,	   field_labeler_new,
	trace_decoder_new, renamer_new,	 labeler_new,	   runtime_reader_new,
	teacher_new,	   stitcher_new, wait_trimmer_new, NULL,
};
