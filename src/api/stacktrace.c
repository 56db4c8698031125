#include "api/api.h"
#include "stacktrace/filter.h"

struct unspool_error *unspool_stacktrace(const struct unspool_open_opts *files,
					 const struct unspool_stacktrace_opts *opts)
{
	struct unspool_open_opts file_options;
	struct unspool_stacktrace_opts options;
	TRY(COPY_FLAGGED_OPTIONS(&file_options, files, OPEN_FLAGS));
	TRY(COPY_OPTIONS(&options, opts));
	if (options.mode > UNSPOOL_STACKTRACE_DROP)
		return error_new(UNSPOOL_ERROR_USAGE, "there is no such mode");
	return error_for_caller(stacktrace_filter(&file_options, &options));
}
