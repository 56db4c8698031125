// What tracefs says of the tracepoints that are recorded.
#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "base/arch.h"
#include "record/request.h"
#include "source/tracepoint/format.h"

#define TRACEFS "/sys/kernel/tracing"

static struct unspool_error *check_tracefs(void)
{
	if (access(TRACEFS "/events", R_OK | X_OK) == 0)
		return NULL;
	return errno == ENOENT ? error_new(UNSPOOL_ERROR_UNSUPPORTED,
					   "cannot record tracepoints without tracefs; run `sudo "
					   "mount -t tracefs none " TRACEFS "`")
			       : error_system(errno, "cannot record tracepoints; run this with "
						     "sudo, to read " TRACEFS);
}

// The path is TRACEFS/events/SUBSYSTEM/NAME/format.
static struct unspool_error *add_tracepoint(struct request *request, const char *path)
{
	CLEANUP(text_free) struct text description = { 0 };
	int failure = file_read(path, &description);
	if (failure)
		return error_system(failure, "%s", path);
	uint64_t id = tracepoint_format_id(text_bytes(&description));
	vec_for_each(known, &request->tracepoints)
		if (known->id == id)
			return NULL;
	const char *folder = arena_copy(&request->arena, path, strrchr(path, '/') - path);
	char *name =
		folder ? arena_copy_string(&request->arena, folder + strlen(TRACEFS "/events/"))
		       : NULL;
	TRY_ALLOC(name);
	*strchr(name, '/') = ':';
	TRY_ALLOC(
		vec_push(&request->tracepoints, (struct requested_tracepoint){ id, name, folder }));
	return NULL;
}

struct unspool_error *request_find_tracepoints(struct request *request, const char *pattern)
{
	const char *colon = strchr(pattern, ':');
	TRY(check_tracefs());
	AUTO_FREE char *paths = memory_format(TRACEFS "/events/%.*s/%s/format",
					      (int)(colon - pattern), pattern, colon + 1);
	TRY_ALLOC(paths);
	CLEANUP(globfree) glob_t found = { 0 };
	int result = glob(paths, 0, NULL, &found);
	TRY_ALLOC(result != GLOB_NOSPACE);
	if (result)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "there is no event '%s'; " TRACEFS
				 "/available_events lists the tracepoints",
				 pattern);
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(add_tracepoint(request, found.gl_pathv[i]));
	return NULL;
}

const char *request_tracepoint_name(const struct request *request,
				    const struct perf_event_attr *attr)
{
	vec_for_each(tracepoint, &request->tracepoints)
		if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == tracepoint->id)
			return tracepoint->name;
	return NULL;
}

static void add_number(struct text *out, uint64_t value, size_t width)
{
	text_add(out, (char *)&value + (HOST_IS_BIG_ENDIAN ? sizeof value - width : 0), width);
}

// Adds a size of `width` bytes, and then the file. One that cannot be read is empty.
static void add_file(struct text *out, const char *folder, const char *name, size_t width)
{
	CLEANUP(text_free) struct text contents = { 0 };
	AUTO_FREE char *path = memory_format("%s/%s", folder, name);
	size_t size = path && file_read(path, &contents) == 0 ? contents.size : 0;
	add_number(out, size, width);
	if (size)
		text_add(out, contents.at, size);
}

bool request_describe_tracepoints(struct request *request)
{
	static const char preface[] = "\027\010\104tracing0.6";
	static const char *const headers[] = { "header_page", "header_event" };
	struct text *out = &request->tracing_data;
	text_add(out, preface, sizeof preface);
	add_number(out, HOST_IS_BIG_ENDIAN, 1);
	add_number(out, sizeof(long), 1);
	add_number(out, sysconf(_SC_PAGESIZE), 4);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		text_add(out, headers[i], strlen(headers[i]) + 1);
		add_file(out, TRACEFS "/events", headers[i], 8);
	}
	add_number(out, 0, 4); // None is one of ftrace's own.
	// A subsystem may come more than once, so each tracepoint has one to itself.
	add_number(out, request->tracepoints.count, 4);
	vec_for_each(tracepoint, &request->tracepoints) {
		text_add(out, tracepoint->name, strcspn(tracepoint->name, ":"));
		text_add_char(out, '\0');
		add_number(out, 1, 4);
		add_file(out, tracepoint->folder, "format", 8);
	}
	add_number(out, 0, 4); // The kernel's symbols are left out.
	add_file(out, TRACEFS, "printk_formats", 4);
	add_number(out, 0, 8); // So are the names of the machine's processes.
	return !out->failure;
}
