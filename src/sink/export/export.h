// The formats that `export` writes.
#pragma once

#include <unspool/output.h>

#include "profile/profile.h"

struct export_format {
	const char *name;
	const char *endings[4]; // of the names of files that usually hold it
	struct plan plan;
	// Gets the profile loaded by that plan.
	struct unspool_error *(*write)(const struct profile *profile,
				       const struct unspool_export_opts *options, struct text *out);
	// Instead of those two, for a format that loads the profile itself and writes as it goes.
	struct unspool_error *(*stream)(struct profile *profile,
					const struct unspool_export_opts *options,
					struct text *out);
};

extern const struct export_format folded_export, svg_export, html_export, pprof_export,
	firefox_export, perfetto_export, callgrind_export, pmcstat_export;

struct unspool_error *export_write(struct profile *profile,
				   const struct unspool_export_opts *options, struct text *out)
	MUST_CHECK;
