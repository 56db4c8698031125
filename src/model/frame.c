#include "model/frame.h"

const char *stack_end_name(enum stack_end end)
{
	static const char *const names[MARKER_COUNT] = {
		[END_ENTRY] = "entry_point",
		[END_RECORDED] = "recorded_chain",
		[END_KERNEL] = "kernel_only",
		[END_NO_STACK] = "no_stack",
		[END_DEPTH_LIMIT] = "depth_limit",
		[END_DUMP_TOO_SMALL] = "stack_dump_too_small",
		[END_STACK_UNREADABLE] = "stack_unreadable",
		[END_ALTERNATE_STACK] = "alternate_signal_stack",
		[END_SWITCHED_STACK] = "switched_stack",
		[END_NO_MAP] = "no_map",
		[END_BINARY_MISSING] = "binary_missing",
		[END_BINARY_CHANGED] = "binary_changed",
		[END_NO_RULES] = "no_unwind_rules",
		[END_BAD_RULES] = "bad_unwind_rules",
		[END_UNSUPPORTED_ARCH] = "unsupported_architecture",
		[END_NO_FRAME_POINTER] = "no_frame_pointer",
		[END_IN_EXEC] = "during_exec",
		[END_UNEXPLAINED] = "missing_in_input",
		[END_UNSAMPLED] = "unsampled",
		[END_GAP] = "gap",
		[MARKER_STITCHED] = "stitched",
		[MARKER_HIDDEN] = "hidden",
		[MARKER_SKIPPED] = "skipped",
	};
	return names[end];
}

enum stack_end stack_end_named(const char *word)
{
	for (enum stack_end end = 0; end < MARKER_COUNT; end++)
		if (same_string(word, stack_end_name(end)))
			return end;
	return END_STACK_UNREADABLE;
}

const char *marker_label(enum stack_end marker)
{
	if (marker == MARKER_STITCHED)
		return "[stitched]";
	if (marker == MARKER_HIDDEN)
		return "[hidden]";
	if (marker == END_UNSAMPLED)
		return "[unsampled]";
	if (marker == END_GAP || marker == MARKER_SKIPPED)
		return "[gap]";
	return stack_end_is_truncated(marker) ? "[truncated]" : NULL;
}

bool resolved_marker_named(const char *name, struct resolved_frame *marker)
{
	for (enum stack_end end = END_UNEXPLAINED; *name == '[' && end < MARKER_COUNT; end++) {
		if (same_string(name, marker_label(end))) {
			*marker = resolved_marker(end);
			return true;
		}
	}
	return false;
}
