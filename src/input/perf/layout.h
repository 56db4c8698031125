// The numbers of the perf.data format that <linux/perf_event.h> does not have: the perf tool's own,
// and those newer than the oldest header we build with.
#pragma once

#include <linux/perf_event.h>

#define PERF_MAGIC UINT64_C(0x32454c4946524550) // "PERFILE2" when little-endian
#define PIPE_HEADER_SIZE 16
#define OLD_FILE_HEADER_SIZE 72 // has no feature bits
#define FILE_HEADER_SIZE 104
#define FEATURE_BITS 256
#define RECORD_HEADER_SIZE 8

enum {
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_FIRST_OF_TOOL = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_PLAUSIBLE = 255,
	RECORD_FIRST_OF_SIMPLEPERF = 32768,
	RECORD_LAST_OF_SIMPLEPERF = 32768 + 255,
};

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CPUID = 9,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_META = 129,
};

// Positions among an attr's flag bits, counted as a little-endian machine stores them.
enum {
	ATTR_EXCLUDE_USER = 4,
	ATTR_EXCLUDE_KERNEL = 5,
	ATTR_INHERIT = 1,
	ATTR_FREQ = 10,
	ATTR_SAMPLE_ID_ALL = 18,
};

#define MISC_BUILD_ID_HAS_SIZE (1 << 15)
#define MISC_LOST_BY_FILTER (1 << 15)
#define READ_FORMAT_LOST (1 << 4)
#define BRANCH_SAMPLE_COUNTERS (1 << 19)
#define EVENT_UPDATE_NAME 2

// The kernel's limit on call chains, unless an attr or the administrator sets another.
#define DEFAULT_MAX_STACK 127
