// What a flame graph tells apart by colour. The numbers are those of viewer/profile.js.
#pragma once

#include "profile/names.h"

enum frame_kind {
	KIND_USER,
	KIND_KERNEL,
	KIND_JIT,
	KIND_UNNAMED,
	KIND_MARKER,  // such as "[truncated]"
	KIND_HEADING, // a command name, or all samples
};

static inline enum frame_kind frame_kind_of(const struct function *function)
{
	return function->flags & FUNCTION_MARKER    ? KIND_MARKER
	       : function->flags & FUNCTION_KERNEL  ? KIND_KERNEL
	       : function->flags & FUNCTION_JIT	    ? KIND_JIT
	       : function->flags & FUNCTION_UNNAMED ? KIND_UNNAMED
						    : KIND_USER;
}
