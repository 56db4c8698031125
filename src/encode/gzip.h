// Compressing an output.
#pragma once

#include "base/text.h"

// `level` is libdeflate's: 1 is the fastest.
struct unspool_error *add_gzipped(struct text *out, const struct text *data, int level) MUST_CHECK;
