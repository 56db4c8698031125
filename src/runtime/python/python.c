#include "runtime/python/python.h"

#define TRAMPOLINE_VARIABLE "PYTHONPERFSUPPORT"
#define FIRST_WITH_TRAMPOLINES 0x030c0000

// CPython runs some code before it turns its trampolines on, so a few such samples mean nothing.
#define MAX_STARTING_SAMPLES 50

// If the user has set the variable, then the maps are the user's too.
static const char *launch_variable(const struct input *input)
{
	return input->lists_python_frames || getenv(TRAMPOLINE_VARIABLE) ? NULL
									 : TRAMPOLINE_VARIABLE "=1";
}

static enum attachment decline_without_bpf(struct runtime_process *process)
{
	return runtime_decline(process,
			       "CPython's frames are read by BPF: record as root, or with CAP_BPF "
			       "and CAP_PERFMON, and without --no-bpf or --call-graph fp. Or else "
			       "run CPython 3.12 or later with -X perf.");
}

static enum attachment attach_by_bpf(struct runtime_process *process, enum cpython_kind kind)
{
	switch (kind) {
	case CPYTHON_UNKNOWN_VERSION:
		return runtime_decline(process,
				       "This version of CPython is unknown. Run a release from "
				       "3.%d to 3.%d.",
				       CPYTHON_OLDEST_MINOR, CPYTHON_NEWEST_MINOR);
	case CPYTHON_FREE_THREADED:
		return runtime_decline(process, "Free-threaded builds of CPython are not read. Run "
						"one that has the GIL, or record with --no-bpf.");
	case CPYTHON_UNKNOWN_BUILD:
		return runtime_decline(process, "This build of CPython lays out its objects in an "
						"unknown way. Run an ordinary 64-bit one.");
	default:
		return ATTACH_DONE;
	}
}

static enum attachment attach(struct runtime_process *process)
{
	const struct input *input = process->input;
	struct binary *binary = module_binary(process->module);
	struct cpython cpython =
		binary ? cpython_identify(binary_elf(binary)) : (struct cpython){ 0 };
	struct python *python = cpython.kind == CPYTHON_NOT ? NULL : NEW(struct python);
	if (!python)
		return ATTACH_NEVER;
	process->state = python;
	python->layout = cpython.layout;
	python_find_evaluator(process, &cpython);
	if (input->lists_python_frames)
		return attach_by_bpf(process, cpython.kind);
	python->owns_map = input->has_launch_variables && launch_variable(input);
	return cpython.version >= FIRST_WITH_TRAMPOLINES ? ATTACH_DONE
							 : decline_without_bpf(process);
}

static void forget(struct runtime_process *process)
{
	python_codes_free(&((struct python *)process->state)->codes);
}

static void detach(struct runtime_process *process)
{
	struct python *python = process->state;
	if (python->owns_map)
		python_remove_map(process);
	python_codes_free(&python->codes);
	vec_free(&python->merged);
	free(python);
}

static bool amend(struct runtime_process *process, struct runtime_sample *sample)
{
	if (process->input->lists_python_frames)
		return python_merge_frames(process, sample);
	struct python *python = process->state;
	python_drop_evaluators(python, &sample->frames);
	if (!python->has_trampolines && python->samples_without_trampolines == MAX_STARTING_SAMPLES)
		decline_without_bpf(process);
	return true;
}

const struct runtime python_runtime = {
	.name = "CPython",
	.language = LANGUAGE_PYTHON,
	.attaches_after_exit = true,
	.recognises = cpython_may_be_at,
	.launch_variable = launch_variable,
	.attach = attach,
	.detach = detach,
	.forget = forget,
	.step = python_step_trampoline,
	.amend = amend,
};
