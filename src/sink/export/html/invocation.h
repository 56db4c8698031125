// How the recordings were read, in the words of the command. The page says that, and offers
// commands that read them in the same way.
#pragma once

#include "encode/json.h"
#include "model/read.h"

// Adds "paths" to an object.
void html_add_paths(struct json *json, const struct read *read);
// Adds "filters" and "settings".
void html_add_options(struct json *json, const struct unspool_open_opts *options);
