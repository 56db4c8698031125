#include "runtime/runtime.h"

extern const struct runtime jvm_runtime;

const struct runtime *const runtimes[] = {
	&jvm_runtime,
	NULL,
};
