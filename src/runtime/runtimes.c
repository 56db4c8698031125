#include "runtime/runtime.h"

extern const struct runtime jvm_runtime;
extern const struct runtime v8_runtime;

const struct runtime *const runtimes[] = {
	&jvm_runtime,
	&v8_runtime,
	NULL,
};
