// Reading a recording and writing what the commands of the same names write. Each call uses the
// recording up, and flushes `out` but does not close it. `opts` may be NULL.
#ifndef UNSPOOL_OUTPUT_H
#define UNSPOOL_OUTPUT_H

#include <stdio.h>
#include <unspool/recording.h>

/** An output that has no such form ignores them. Each output's own flags start at bit 8. */
enum unspool_output_flags {
	UNSPOOL_OUTPUT_JSON = 1 << 0,
	UNSPOOL_OUTPUT_COLOR = 1 << 1, /**< Terminal colours. */
};

enum unspool_report_flags {
	UNSPOOL_REPORT_TREE = 1 << 8,
	UNSPOOL_REPORT_IBS = 1 << 9, /**< Latencies and miss rates of AMD IBS samples. */
};

struct unspool_report_opts {
	size_t size;
	uint64_t flags;
	uint64_t columns;	       /**< Names are shortened to fit; 0 leaves them whole. */
	uint64_t limit;		       /**< The most rows of a table; 0 means all. */
	const char *sort;	       /**< What to add up by: a list with commas. */
	const char *callers, *callees; /**< A function to show the tree above, or below. */
	double min_percent;	       /**< Rows with a smaller total are left out. */
};

UNSPOOL_API struct unspool_error *unspool_report(struct unspool_recording *recording,
						 const struct unspool_report_opts *opts, FILE *out);

struct unspool_export_opts {
	size_t size;
	const char *format; /**< "folded" by default. */
	const char *title;  /**< For the formats that show one. */
};

UNSPOOL_API struct unspool_error *unspool_export(struct unspool_recording *recording,
						 const struct unspool_export_opts *opts, FILE *out);

/** The export format that a file of this name would usually hold; NULL if there is none. */
UNSPOOL_API const char *unspool_export_format_of(const char *path);

enum unspool_info_flags {
	UNSPOOL_INFO_MAPS = 1 << 8,	   /**< The address space of `pid` as it was last. */
	UNSPOOL_INFO_ENVIRONMENT = 1 << 9, /**< Also the recorded environment variables. */
};

struct unspool_info_opts {
	size_t size;
	uint64_t flags;
	int64_t pid;
};

UNSPOOL_API struct unspool_error *unspool_info(struct unspool_recording *recording,
					       const struct unspool_info_opts *opts, FILE *out);

#endif
