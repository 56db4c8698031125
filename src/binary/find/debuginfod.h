// Downloads from the servers in $DEBUGINFOD_URLS, through libdebuginfod and into its cache. The
// library is loaded at the first request. Any number of threads may ask at once.
#pragma once

#include "base/build_id.h"
#include "base/notify.h"
#include "base/text.h"
#include "binary/elf/elf.h"

struct debuginfod;

enum download_kind {
	DOWNLOAD_BINARY,
	DOWNLOAD_DEBUG,
};

// NULL if no server is set, or memory ran out.
struct debuginfod *debuginfod_new(void);
// Accepts NULL.
void debuginfod_free(struct debuginfod *debuginfod);

// The file, which is whole and has that id; NULL if it is not to be had. `name` is for the progress
// report. Unless the servers simply lack the file, a failure adds a message to `trouble` and leaves
// nothing in the cache, so that the next run asks again.
struct elf *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
			     enum download_kind kind, const char *name, struct text *trouble);

// Reports on the latest download, if it is still going on.
void debuginfod_show_progress(struct debuginfod *debuginfod, const struct notifier *notifier);
