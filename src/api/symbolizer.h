// The handle behind <unspool/symbolize.h>.
#pragma once

#include <unspool/symbolize.h>

#include "base/pool.h"
#include "binary/demangle.h"
#include "binary/live_process.h"

// Demangled names, by the address of the linker's. Each thread has its own, so none waits.
struct name_cache {
	struct table table;
	VEC(struct cached_name {
		const char *symbol;
		const char *name;
	}) names;
	struct arena arena;
	struct text scratch;
	struct arena callers; // for the answers of one round
};

struct unspool_symbolizer {
	struct unspool_symbolizer_opts options;
	struct arena strings; // of the options
	struct finder *finder;

	struct binary *binary; // NULL for a process
	struct live_process process;

	struct pool *pool;	   // made by the first batch that is worth it
	struct name_cache *caches; // LIMIT_THREADS of them
};

// Ends a public call: gives the warnings that came up, and looks whether memory ran out.
struct unspool_error *symbolizer_finish_call(struct unspool_symbolizer *symbolizer,
					     struct unspool_error *error) MUST_CHECK;
