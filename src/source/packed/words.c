#include "source/packed/layout.h"

#define MAX_WORDS 32

static const char *const words[][MAX_WORDS] = {
	[WORDS_OF_EVENTS] = {
		[EVENT_MAP] = "map",
		[EVENT_UNMAP] = "unmap",
		[EVENT_FORK] = "fork",
		[EVENT_EXEC] = "exec",
		[EVENT_NAME] = "name",
		[EVENT_EXIT] = "exit",
		[EVENT_SWITCH] = "switch",
		[EVENT_LOSS] = "loss",
		[EVENT_FREE] = "free",
		[EVENT_MARK] = "mark",
		[EVENT_COUNTER] = "gauge",
		[EVENT_TICK] = "end",
	},
	[WORDS_OF_MODULES] = {
		[MODULE_UNKNOWN] = "unknown",
		[MODULE_FILE] = "file",
		[MODULE_VDSO] = "vdso",
		[MODULE_ANONYMOUS] = "anonymous",
		[MODULE_KERNEL_IMAGE] = "kernel_image",
		[MODULE_KERNEL_MODULE] = "kernel_module",
		[MODULE_KERNEL_SYMBOL] = "kernel_symbol",
	},
	[WORDS_OF_OUTCOMES] = {
		[OUTCOME_FOUND] = "found",
		[OUTCOME_MISSING] = "missing",
		[OUTCOME_CHANGED] = "changed",
		[OUTCOME_HIDDEN] = "hidden",
	},
	[WORDS_OF_MAPS] = {
		[MAP_USER] = "user",
		[MAP_KERNEL_IMAGE] = "kernel_image",
		[MAP_KERNEL_MODULE] = "kernel_module",
		[MAP_KERNEL_SYMBOL] = "kernel_symbol",
	},
	[WORDS_OF_ANCHORS] = {
		[ANCHOR_CODE] = "code",
		[ANCHOR_LOWEST] = "lowest",
		[ANCHOR_BIAS] = "bias",
		[ANCHOR_LINKER] = "linker",
		[ANCHOR_ENTRY] = "entry",
	},
	[WORDS_OF_SCOPES] = {
		[NAME_COMM] = "comm",
		[NAME_PROCESS] = "process",
		[NAME_THREAD] = "thread",
	},
	[WORDS_OF_UNITS] = {
		[UNIT_COUNT] = "count",
		[UNIT_NANOSECONDS] = "nanoseconds",
		[UNIT_BYTES] = "bytes",
	},
	[WORDS_OF_RAW_DATA] = {
		[RAW_OPAQUE] = "opaque",
		[RAW_TRACEPOINT] = "tracepoint",
		[RAW_IBS_FETCH] = "ibs_fetch",
		[RAW_IBS_OP] = "ibs_op",
	},
	[WORDS_OF_LANGUAGES] = {
		[LANGUAGE_PYTHON] = "python",
		[LANGUAGE_JAVA] = "java",
		[LANGUAGE_JAVASCRIPT] = "javascript",
	},
};

const char *packed_word(enum vocabulary vocabulary, unsigned value)
{
	return value < MAX_WORDS ? words[vocabulary][value] : NULL;
}

unsigned packed_value(enum vocabulary vocabulary, const char *word, unsigned otherwise)
{
	for (unsigned value = 0; word && value < MAX_WORDS; value++)
		if (same_string(word, words[vocabulary][value]))
			return value;
	return otherwise;
}
