// The viewer: one page that holds its own script, style and data.
#pragma once

#include "base/error.h"
#include "base/text.h"

// `data` is what viewer/load.js reads.
struct unspool_error *html_write_page(struct text *data, struct text *out) MUST_CHECK;
