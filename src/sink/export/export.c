#include "sink/export/export.h"

#include <strings.h>

// Where endings overlap, the longer comes first.
static const struct export_format *const formats[] = {
	&folded_export,	 &svg_export,	   &html_export,      &pprof_export,
	&firefox_export, &perfetto_export, &callgrind_export, &pmcstat_export,
};

static bool has_ending(const char *path, const char *ending)
{
	size_t length = strlen(path), ending_length = strlen(ending);
	return length >= ending_length && strcasecmp(path + length - ending_length, ending) == 0;
}

const char *unspool_export_format_of(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats[i]->endings); j++)
			if (formats[i]->endings[j] && has_ending(path, formats[i]->endings[j]))
				return formats[i]->name;
	return NULL;
}

struct unspool_error *export_write(struct profile *profile,
				   const struct unspool_export_opts *options, struct text *out)
{
	CLEANUP(text_free) struct text known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcasecmp(formats[i]->name, options->format ? options->format : "folded") ==
		    0) {
			if (formats[i]->stream)
				return formats[i]->stream(profile, options, out);
			TRY(profile_load(profile, &formats[i]->plan));
			return formats[i]->write(profile, options, out);
		}
		text_format(&known, "%s%s", i ? ", " : "", formats[i]->name);
	}
	TRY_ALLOC(text_string(&known));
	return error_new(UNSPOOL_ERROR_USAGE, "there is no format '%s'; choose from: %s",
			 options->format, known.at);
}
