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
// Its size has 16 bits and is a multiple of 8. The kernel takes no larger size for a stack dump.
#define LARGEST_RECORD 65528
#define SECTION_ENTRY_SIZE 16 // an offset and a size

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
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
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
	FEATURE_TOTAL_MEMORY = 10,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESC = 17,
	FEATURE_CLOCKID = 23,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_COMPRESSED = 27,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_META = 129,
};

// Positions among an attr's flag bits, counted as a little-endian machine stores them.
enum {
	ATTR_INHERIT = 1,
	ATTR_EXCLUDE_USER = 4,
	ATTR_EXCLUDE_KERNEL = 5,
	ATTR_FREQ = 10,
	ATTR_SAMPLE_ID_ALL = 18,
	ATTR_USE_CLOCKID = 25,
	ATTR_CONTEXT_SWITCH = 26,
	ATTR_WRITE_BACKWARD = 27,
};

#define MISC_BUILD_ID_HAS_SIZE (1 << 15)
#define MISC_LOST_BY_FILTER (1 << 15)
#define READ_FORMAT_LOST (1 << 4)
#define BRANCH_SAMPLE_COUNTERS (1 << 19)
#define REGS_ABI_SIMD (1 << 2)
#define EVENT_UPDATE_NAME 2
#define LINUX_CLOCK_MONOTONIC 1
#define DIR_FORMAT_DATA_FILES 1

// The timer behind cpu-clock and task-clock fires no more often than this, whatever the period.
#define SHORTEST_CLOCK_PERIOD 10000
// The kernel refuses a group whose values take more than 16 KiB.
#define MAX_GROUP_SIZE 2048
// `perf record --off-cpu` ends with totals, which get times from this one up so that they sort
// last.
#define OFF_CPU_TOTALS_TIME (UINT64_MAX << 32)

// The kernel's limit on call chains, unless an attr or the administrator sets another.
#define DEFAULT_MAX_STACK 127
