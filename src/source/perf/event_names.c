// Names for the events of files that do not name them.
#include <inttypes.h>

#include "source/perf/reader.h"

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static bool add_cache_name(struct text *name, uint64_t config)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };
	uint8_t cache = config, operation = config >> 8, is_miss = config >> 16;
	if (cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(accesses))
		return false;
	text_format(name, "%s-%s", caches[cache], (is_miss ? misses : accesses)[operation]);
	return true;
}

static void add_base_name(struct text *name, const struct perf_attr *attr)
{
	uint32_t generic = attr->config; // on hybrid CPUs the top half says which cores
	if (attr->type == PERF_TYPE_HARDWARE && generic < ARRAY_SIZE(hardware_names))
		text_add_string(name, hardware_names[generic]);
	else if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software_names))
		text_add_string(name, software_names[attr->config]);
	else if (attr->type == PERF_TYPE_TRACEPOINT)
		text_format(name, "tracepoint-%" PRIu64, attr->config);
	else if (attr->type == PERF_TYPE_RAW)
		text_format(name, "r%" PRIx64, attr->config);
	else if (attr->type != PERF_TYPE_HW_CACHE || !add_cache_name(name, attr->config))
		text_format(name, "type-%" PRIu32 "/config=0x%" PRIx64 "/", attr->type,
			    attr->config);
}

const char *perf_default_name(struct input *input, const struct perf_attr *attr)
{
	CLEANUP(text_free) struct text name = { 0 };
	add_base_name(&name, attr);
	if (attr_flag(attr, ATTR_EXCLUDE_KERNEL) != attr_flag(attr, ATTR_EXCLUDE_USER))
		text_add_string(&name, attr_flag(attr, ATTR_EXCLUDE_KERNEL) ? ":u" : ":k");
	return input_keep_string(input, text_bytes(&name));
}
