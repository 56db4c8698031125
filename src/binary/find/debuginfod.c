#include "binary/find/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/once.h"
#include "base/waiting.h"
#include "binary/find/debuginfod_answer.h"

#if HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>

// The library's own defaults are 90 s for each file, and no limit once it flows.
#define DEFAULT_SILENT_SECONDS 10
#define DEFAULT_TOTAL_SECONDS 300
// Above this, a figure of progress with no total is bytes.
#define MAX_CALLS_COUNTED 4096

struct debuginfod {
	struct once once;
	typeof(debuginfod_begin) *begin;
	typeof(debuginfod_end) *end;
	typeof(debuginfod_find_debuginfo) *find[2]; // by enum download_kind
	typeof(debuginfod_set_progressfn) *set_progress;
	typeof(debuginfod_set_verbose_fd) *set_log;
	bool is_loaded;
	double longest_silence, longest_total; // in seconds; 0 for no limit

	pthread_mutex_t lock;		 // over the rest
	const struct download *reported; // NULL if none is going on
	const char *given_up;		 // why no more is asked; NULL until then
	double spent;			 // by the downloads that are over, added up
};

struct download {
	struct debuginfod *debuginfod;
	const char *name;
	double began, last_heard;
	uint64_t done, total;
};

static double seconds_now(void)
{
	return (double)time_by(CLOCK_MONOTONIC) / NS_PER_SECOND;
}

static double seconds_from(const char *variable, double otherwise)
{
	const char *value = getenv(variable);
	return value && *value ? MAX((double)strtol(value, NULL, 10), 0) : otherwise;
}

struct debuginfod *debuginfod_new(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	struct debuginfod *debuginfod =
		urls && urls[strspn(urls, " ")] ? NEW(struct debuginfod) : NULL;
	if (debuginfod) {
		debuginfod->longest_silence =
			seconds_from("DEBUGINFOD_TIMEOUT", DEFAULT_SILENT_SECONDS);
		debuginfod->longest_total =
			seconds_from("DEBUGINFOD_MAXTIME", DEFAULT_TOTAL_SECONDS);
	}
	return debuginfod;
}

// The library stays loaded: libcurl and the TLS libraries below it do not survive being unloaded.
static bool load(struct debuginfod *debuginfod)
{
	if (!once_begin(&debuginfod->once))
		return debuginfod->is_loaded;
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	debuginfod->is_loaded =
		library && (debuginfod->begin = dlsym(library, "debuginfod_begin")) &&
		(debuginfod->end = dlsym(library, "debuginfod_end")) &&
		(debuginfod->find[DOWNLOAD_BINARY] =
			 dlsym(library, "debuginfod_find_executable")) &&
		(debuginfod->find[DOWNLOAD_DEBUG] = dlsym(library, "debuginfod_find_debuginfo")) &&
		(debuginfod->set_progress = dlsym(library, "debuginfod_set_progressfn")) &&
		(debuginfod->set_log = dlsym(library, "debuginfod_set_verbose_fd"));
	once_end(&debuginfod->once);
	return debuginfod->is_loaded;
}

// With the lock held.
static void check_limits(struct debuginfod *debuginfod, const struct download *download)
{
	double now = seconds_now();
	if (debuginfod->given_up)
		return;
	if (debuginfod->longest_silence &&
	    now - download->last_heard >= debuginfod->longest_silence)
		debuginfod->given_up = "debuginfod does not answer, so nothing more is downloaded; "
				       "$DEBUGINFOD_TIMEOUT sets the seconds to wait, and "
				       "--no-debuginfod skips it";
	else if (debuginfod->longest_total &&
		 debuginfod->spent + now - download->began >= debuginfod->longest_total)
		debuginfod->given_up =
			"debuginfod has used up its time, so nothing more is downloaded; "
			"$DEBUGINFOD_MAXTIME sets the seconds, and --no-debuginfod skips it";
}

// The library hands its callback only a client, and the call that leads from there to our data is
// itself known only through that data.
static _Thread_local struct download *current;

// Until a server answers, `done` only counts the calls and `total` is 0.
static int on_progress(debuginfod_client *client, long done, long total)
{
	struct download *download = current;
	struct debuginfod *debuginfod = download->debuginfod;
	(void)client;
	pthread_mutex_lock(&debuginfod->lock);
	if ((total > 0 || done > MAX_CALLS_COUNTED) && (uint64_t)done != download->done) {
		download->done = done;
		download->total = MAX(total, 0);
		download->last_heard = seconds_now();
	}
	debuginfod->reported = debuginfod->reported ? debuginfod->reported : download;
	check_limits(debuginfod, download);
	bool stops = debuginfod->given_up;
	pthread_mutex_unlock(&debuginfod->lock);
	waiting_tick();
	return stops;
}

// Our log takes the place of the one that $DEBUGINFOD_VERBOSE asks for, so it is passed on.
static void read_log(int fd, struct text *log)
{
	char buffer[4 * KIB];
	for (ssize_t size;
	     !log->failure && (size = pread(fd, buffer, sizeof buffer, (off_t)log->size)) > 0;)
		text_add(log, buffer, size);
	if (getenv("DEBUGINFOD_VERBOSE") && log->size)
		fwrite(log->at, 1, log->size, stderr);
}

// A descriptor, or a negative errno value.
static int run(struct download *download, const struct build_id *id, enum download_kind kind,
	       char **path, struct text *log)
{
	struct debuginfod *debuginfod = download->debuginfod;
	CLEANUP(file_close) int log_fd = memfd_create("debuginfod-log", MFD_CLOEXEC);
	if (log_fd < 0)
		return -errno;
	debuginfod_client *client = debuginfod->begin();
	if (!client)
		return -ENOMEM;
	current = download;
	debuginfod->set_progress(client, on_progress);
	debuginfod->set_log(client, log_fd);
	int result = debuginfod->find[kind](client, id->bytes, id->size, path);
	debuginfod->end(client);
	current = NULL;
	read_log(log_fd, log);
	return result;
}

// Why no more is asked, if that is so.
static const char *given_up(struct debuginfod *debuginfod)
{
	pthread_mutex_lock(&debuginfod->lock);
	const char *reason = debuginfod->given_up;
	pthread_mutex_unlock(&debuginfod->lock);
	return reason;
}

static void settle(struct download *download, int result)
{
	struct debuginfod *debuginfod = download->debuginfod;
	pthread_mutex_lock(&debuginfod->lock);
	if (result < 0)
		check_limits(debuginfod, download);
	debuginfod->spent += seconds_now() - download->began;
	if (debuginfod->reported == download)
		debuginfod->reported = NULL;
	pthread_mutex_unlock(&debuginfod->lock);
}

// Where the library keeps a file, as debuginfod-client-config(7) has it. The caller frees it.
static char *path_in_cache(const struct build_id *id, enum download_kind kind)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ? getenv("HOME") : "";
	AUTO_FREE char *old = memory_format("%s/.debuginfod_client_cache", home);
	AUTO_FREE char *usual = caches && *caches
					? memory_format("%s/debuginfod_client", caches)
					: memory_format("%s/.cache/debuginfod_client", home);
	if (!old || !usual)
		return NULL;
	return memory_format("%s/%s/%s",
			     chosen && *chosen	      ? chosen
			     : access(old, F_OK) == 0 ? old
						      : usual,
			     build_id_text(id).hex,
			     kind == DOWNLOAD_DEBUG ? "debuginfo" : "executable");
}

// The library notes that no server has a file by leaving an empty one. -1 if there is neither.
static off_t size_of(const char *path)
{
	struct stat status;
	return path && stat(path, &status) == 0 ? status.st_size : -1;
}

// The library keeps whatever came with a 200, so a file that is wrong is taken out of its cache.
static struct elf *open_or_discard(const char *path, const struct build_id *id,
				   enum download_kind kind, const char **fault)
{
	int failure;
	struct elf *elf = elf_open(path, &failure);
	if (!elf && failure != ENOEXEC && size_of(path) != 0) {
		*fault = "cannot be opened";
		return NULL;
	}
	*fault = elf ? download_fault(elf, id, kind) : "is not an ELF file";
	if (!*fault)
		return elf;
	elf_close(elf);
	unlink(path);
	return NULL;
}

// The result alone does not tell, since it is ENOENT for any HTTP error and many other failures.
static void explain_failure(struct debuginfod *debuginfod, int result, const char *log,
			    struct text *trouble)
{
	const char *reason = given_up(debuginfod);
	struct bytes failure = download_failure(log);
	if (reason) {
		text_add_string(trouble, reason);
	} else if (failure.size || result != -ENOENT) {
		text_add_string(trouble, "a server in $DEBUGINFOD_URLS could not be reached, or a "
					 "download failed: ");
		if (failure.size)
			text_add(trouble, failure.at, failure.size);
		else
			text_add_string(trouble, strerror(-result));
	}
}

// The path of the file, which the caller frees.
static char *ask_servers(struct debuginfod *debuginfod, const struct build_id *id,
			 enum download_kind kind, const char *name, struct text *trouble)
{
	struct download download = { debuginfod, name, seconds_now(), seconds_now() };
	CLEANUP(text_free) struct text log = { 0 };
	char *path = NULL;
	int result = run(&download, id, kind, &path, &log);
	settle(&download, result);
	if (result >= 0) {
		close(result);
		return path;
	}
	explain_failure(debuginfod, text_string(&log) ? result : -ENOMEM,
			log.at && !log.failure ? log.at : "", trouble);
	return NULL;
}

struct elf *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
			     enum download_kind kind, const char *name, struct text *trouble)
{
	// Looking first saves loading the library, and still works once we have given up.
	AUTO_FREE char *cached = path_in_cache(id, kind);
	const char *fault = NULL;
	struct elf *elf = size_of(cached) > 0 ? open_or_discard(cached, id, kind, &fault) : NULL;
	if (elf)
		return elf;
	const char *obstacle =
		load(debuginfod)
			? given_up(debuginfod)
			: "$DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is not installed";
	if (obstacle) {
		text_add_string(trouble, obstacle);
		return NULL;
	}
	AUTO_FREE char *path = ask_servers(debuginfod, id, kind, name, trouble);
	if (path && !(elf = open_or_discard(path, id, kind, &fault)))
		text_format(trouble, "what a server in $DEBUGINFOD_URLS sent %s, and is not used",
			    fault);
	// The library would take the failure for a "no" for the next ten minutes.
	if (trouble->size && size_of(cached) == 0)
		unlink(cached);
	return elf;
}

void debuginfod_show_progress(struct debuginfod *debuginfod, const struct notifier *notifier)
{
	char stage[64];
	pthread_mutex_lock(&debuginfod->lock);
	if (waiting_is_cancelled())
		debuginfod->given_up = "the reading was cancelled";
	struct download download =
		debuginfod->reported ? *debuginfod->reported : (struct download){ 0 };
	snprintf(stage, sizeof stage, "downloading %s", download.name ? download.name : "");
	pthread_mutex_unlock(&debuginfod->lock);
	for (char *at = stage; *at; at++)
		*at = *at >= ' ' && *at <= '~' ? *at : '?';
	if (download.name)
		notify_progress(notifier, stage, download.done, download.total);
}

#else

struct debuginfod {
	bool is_unused;
};

struct debuginfod *debuginfod_new(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	return urls && *urls ? NEW(struct debuginfod) : NULL;
}

struct elf *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
			     enum download_kind kind, const char *name, struct text *trouble)
{
	(void)debuginfod, (void)id, (void)kind, (void)name;
	text_add_string(trouble,
			"$DEBUGINFOD_URLS is set, but unspool was built without libdebuginfod");
	return NULL;
}

void debuginfod_show_progress(struct debuginfod *debuginfod, const struct notifier *notifier)
{
	(void)debuginfod, (void)notifier;
}

#endif

void debuginfod_free(struct debuginfod *debuginfod)
{
	free(debuginfod);
}
