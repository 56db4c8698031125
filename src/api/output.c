#include "api/api.h"
#include "output/export.h"
#include "output/info.h"
#include "output/report.h"

struct unspool_error *unspool_report(struct unspool_recording *recording,
				     const struct unspool_report_opts *opts, FILE *out)
{
	struct unspool_report_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, report_write(profile_of(recording), &options, &text));
}

struct unspool_error *unspool_export(struct unspool_recording *recording,
				     const struct unspool_export_opts *opts, FILE *out)
{
	struct unspool_export_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, export_write(profile_of(recording), &options, &text));
}

struct unspool_error *unspool_info(struct unspool_recording *recording,
				   const struct unspool_info_opts *opts, FILE *out)
{
	struct unspool_info_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, info_write(profile_of(recording), &options, &text));
}
