// What each cause of an incomplete stack means, and how to be rid of it.
#include <inttypes.h>

#include "analysis/doctor/diagnosis.h"
#include "source/perf/layout.h"

static const struct {
	const char *key, *title, *meaning, *fix, *command;
} advice[CAUSE_COUNT] = {
	[CAUSE_DUMP_TOO_SMALL] = {
		"stack_dump_too_small", "stack dump too small",
		"The stack went on past the bytes that the recorder copied with each sample.",
	},
	[CAUSE_DEPTH_LIMIT] = {
		"depth_limit", "call chain cut at its depth limit",
		"The recorder stopped following callers after a fixed number of them.",
		"Raise the limit, and record again.",
		"sysctl kernel.perf_event_max_stack=1024",
	},
	[CAUSE_STACK_UNREADABLE] = {
		"stack_unreadable", "stack could not be copied",
		"The kernel stopped copying at a page of the stack that was not in memory: one not "
		"touched yet, swapped out, or given up by an exiting process.",
		"A few such samples are normal. Frame pointers need no copy of the stack.",
		"perf record --call-graph fp",
	},
	[CAUSE_ALTERNATE_STACK] = {
		"alternate_signal_stack", "alternate signal stack",
		"A signal handler ran on a stack of its own. The recorder copies one stack, so the "
		"callers of the interrupted function are not in the sample.",
		"Install the handler without SA_ONSTACK, or build with -fno-omit-frame-pointer and "
		"let the kernel follow the frames.",
		"perf record --call-graph fp",
	},
	[CAUSE_SWITCHED_STACK] = {
		"switched_stack", "program switched stacks",
		"Go runs its scheduler, its collector and C code on a stack of their own, and the recorder "
		"copies only one. A fiber switch, longjmp or exception may also have been under way.",
		"What is shown is right as far as it goes. Frame pointers may lead further.",
		"perf record --call-graph fp",
	},
	[CAUSE_NO_RULES] = {
		"no_unwind_rules", "no unwind rules",
		"The code has neither unwind tables nor a frame pointer that leads to its caller.",
		"Rebuild it with unwind tables, and give assembly .cfi directives. A JIT has to keep "
		"frame pointers, as the JVM does with -XX:+PreserveFramePointer; `unspool record` "
		"needs none, and loses only a few samples in the JVM's stubs.",
		"cc -fasynchronous-unwind-tables",
	},
	[CAUSE_BAD_RULES] = {
		"bad_unwind_rules", "unwind rules that lead nowhere",
		"The unwind tables are damaged, do not describe the instruction, or need a register "
		"that was not recorded. Code that switches stacks often does this.",
		"Correct the .cfi directives of the outermost function, which this shows.",
		"unspool report --callees '[truncated]'",
	},
	[CAUSE_NO_FRAME_POINTER] = {
		"no_frame_pointer", "function without a frame pointer",
		"The recorder followed frame pointers, and a function had set none. So the chain "
		"stops there, or skips callers where the frame [gap] is.",
		"Record stack dumps, or build with -fno-omit-frame-pointer.",
		"perf record --call-graph dwarf",
	},
	[CAUSE_UNSUPPORTED_ARCH] = {
		"unsupported_architecture", "CPU that cannot be unwound",
		"Stack dumps are unwound for x86-64, i386, AArch64, ARM and RISC-V 64 only.",
		"Let the kernel follow the frames.",
		"perf record --call-graph fp",
	},
	[CAUSE_IN_EXEC] = {
		"during_exec", "sampled during exec",
		"The old program's stack was gone and the new program had not started.",
		"Nothing is wrong, and nothing can be done: such a sample has no callers to find.",
	},
	[CAUSE_UNSAMPLED] = {
		"unsampled", "short threads not sampled",
		"The kernel counted more than it sampled, since a thread or process that ends within "
		"a sampling period gets no sample. The frame [unsampled] stands for the difference. "
		"Among waits, it is what was left of a thread's short ones after its last stack.",
		"For time on the CPU, record with BPF, which takes privileges, or at a higher "
		"frequency (-F).",
		"sudo unspool record",
	},
	[CAUSE_NO_STACKS] = {
		"no_call_stacks", "recorded without call stacks",
		"The samples hold an instruction and none of its callers.",
		"Record again with stacks.",
		"perf record --call-graph dwarf",
	},
	[CAUSE_NO_MAP] = {
		"no_map", "address in no known code",
		"No recorded map covers the address. Either the record of the map was lost, or code "
		"without frame pointers or with wrong rules led to something that is no address.",
		"Record stack dumps, or rebuild everything with -fno-omit-frame-pointer.",
		"perf record --call-graph dwarf",
	},
	[CAUSE_BINARY_MISSING] = {
		"binary_missing", "binary missing",
		"The file that ran is not here, so there are no names or unwind rules for it.",
		"Give a folder that holds a copy, or the recorded machine's root with --sysroot, or "
		"set DEBUGINFOD_URLS.",
		"unspool report --search DIR",
	},
	[CAUSE_BINARY_CHANGED] = {
		"binary_changed", "binary changed",
		"The file was rebuilt or replaced after the recording, so it is not used.",
		"Record again, or give a folder that holds the build that ran.",
		"unspool report --search DIR",
	},
	[CAUSE_NO_SYMBOLS] = {
		"no_symbols", "no symbols",
		"The file is stripped, and no debug file for it was found.",
		"Install its debug package (-dbgsym or -debuginfo), set DEBUGINFOD_URLS, or give a "
		"folder that holds its debug file or an unstripped copy. For a packed recording, "
		"an installed package is used only with --sysroot /.",
		"unspool report --search DIR",
	},
	[CAUSE_JIT_WITHOUT_MAP] = {
		"jit_without_map", "JIT code with no map",
		"The code was generated at run time, and no perf map or jitdump file names it.",
		"Have the runtime write one: java -XX:+UnlockDiagnosticVMOptions "
		"-XX:+DumpPerfMapAtExit, python -X perf, DOTNET_PerfMapEnabled=1, or for Node.js:",
		"node --perf-basic-prof",
	},
	[CAUSE_KERNEL_HIDDEN] = {
		"kernel_addresses_hidden", "kernel addresses hidden",
		"The kernel did not tell where its code is, so its functions cannot be named.",
		"Record and report as root, or let the kernel show its addresses.",
		"sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
	},
	[CAUSE_NO_KERNEL_SYMBOLS] = {
		"kernel_symbols_missing", "no symbols for the kernel",
		"No list of symbols that is known to be the recorded kernel's has these addresses.",
		"Give a copy of the recorded machine's /proc/kallsyms, or its kernel with --vmlinux.",
		"unspool report --kallsyms FILE",
	},
	[CAUSE_RECORDS_LOST] = {
		"records_lost", "records lost",
		"The recorder fell behind and dropped records. Busy moments are under-counted, and "
		"maps may be missing.",
		"Record with a larger buffer, or at a lower frequency (-F).",
		"perf record -m 16M",
	},
	[CAUSE_THROTTLED] = {
		"throttled", "sampling throttled",
		"The kernel paused an event that interrupted too often. Busy moments are "
		"under-counted.",
		"Record at a lower frequency (-F), or with a longer period (-c).",
	},
	[CAUSE_DAMAGED] = {
		"damaged", "file cut or damaged",
		"A part of the file could not be read, so the end of the run or more is missing.",
		"Copy the file again, or record again and let the recorder finish.",
	},
	[CAUSE_BLIND_SPOT] = {
		"blind_spot", "part of the run not seen", NULL,
		"Read the totals as lower bounds.",
	},
	[CAUSE_MISSING_IN_INPUT] = {
		"missing_in_input", "gaps that came with the stacks",
		"These stacks were unwound and named before, and only the result is in the file.",
		"Give unspool the recording that they were made from, or record again.",
		"unspool record",
	},
	[CAUSE_UNREAD_RUNTIME] = {
		"runtime_not_read", "runtime's functions not read", NULL,
		"Record again as that says. The native frames are right as they are.",
	},
	[CAUSE_READ_TOO_LATE] = {
		"read_too_late", "runtime's function gone",
		"A runtime's memory is read after the sample. By then these functions had moved, "
		"had been freed, or had ended with their process, so no name was certain.",
		"Record for longer, or leave the recorder a CPU of its own.",
	},
};

#define PERF_RECORD "perf record"

// Where a recorder has no counterpart of the advice for perf.
static const struct {
	enum recorder_kind recorder;
	enum cause cause;
	const char *fix, *command;
} own_advice[] = {
	{ RECORDER_UNSPOOL, CAUSE_RECORDS_LOST, "Record at a lower frequency.",
	  "unspool record -F 99" },
	{ RECORDER_SYSPROF, CAUSE_RECORDS_LOST, "Record fewer processes, or at a lower frequency.",
	  "unspool record -F 99" },
	{ RECORDER_HWPMC, CAUSE_RECORDS_LOST,
	  "Sample less often (pmcstat -n), or raise kern.hwpmc.nsamples, to a power of 2, and "
	  "kern.hwpmc.nbuffers_pcpu in /boot/loader.conf." },
	{ RECORDER_HWPMC, CAUSE_DEPTH_LIMIT,
	  "Raise kern.hwpmc.callchaindepth in /boot/loader.conf, to 512 at most, and record "
	  "again." },
	{ RECORDER_HWPMC, CAUSE_BINARY_MISSING,
	  "Give a copy of the recorded machine's root, or a folder of its files with --search.",
	  "unspool report --sysroot DIR" },
	{ RECORDER_HWPMC, CAUSE_NO_STACKS,
	  "Record again without pmcstat's -N, which turns call chains off." },
	{ RECORDER_HWPMC, CAUSE_NO_MAP,
	  "hwpmc follows frame pointers, so build everything with them.",
	  "cc -fno-omit-frame-pointer" },
};

bool advise_for_recorder(const struct profile *profile, struct finding *finding,
			 struct arena *arena)
{
	enum recorder_kind recorder = profile->sources.at->recorder;
	for (size_t i = 0; i < ARRAY_SIZE(own_advice); i++) {
		if (own_advice[i].recorder == recorder && own_advice[i].cause == finding->cause) {
			finding->fix = own_advice[i].fix;
			finding->command = own_advice[i].command;
			return true;
		}
	}
	if (!finding->command || !starts_with(finding->command, PERF_RECORD " --call-graph"))
		return true;
	if (recorder == RECORDER_PERF)
		return (finding->fix = arena_format(
				arena, "%s `unspool record` takes the same option as perf.",
				finding->fix));
	finding->command =
		arena_format(arena, "unspool record%s", finding->command + strlen(PERF_RECORD));
	return finding->command;
}

static uint32_t recorded_dump_size(const struct profile *profile)
{
	uint32_t size = 0;
	vec_for_each(source, &profile->sources)
		size = MAX(size, source->stack_dump_size);
	return size;
}

static bool advise_on_dump_size(const struct profile *profile, struct finding *finding,
				struct arena *arena)
{
	if (recorded_dump_size(profile) >= LARGEST_RECORD) {
		finding->fix = "No larger dump is possible. Try --stitch, or build with "
			       "-fno-omit-frame-pointer and let the kernel follow the frames.";
		finding->command = "perf record --call-graph fp";
		return true;
	}
	finding->fix = "Record larger dumps, or try --stitch.";
	finding->command = arena_format(arena, "perf record --call-graph dwarf,%d", LARGEST_RECORD);
	return finding->command;
}

const char *unread_runtimes(const struct profile *profile)
{
	vec_for_each(source, &profile->sources)
		for (size_t i = 0; i < source->fact_count; i++)
			if (same_string(source->facts[i].key, FACT_UNREAD_RUNTIMES))
				return source->facts[i].value;
	return NULL;
}

bool advise(const struct profile *profile, struct finding *finding, struct arena *arena)
{
	finding->key = advice[finding->cause].key;
	finding->title = advice[finding->cause].title;
	finding->meaning = finding->cause == CAUSE_BLIND_SPOT ? profile_trust(profile).blind_spot
							      : advice[finding->cause].meaning;
	if (finding->cause == CAUSE_UNREAD_RUNTIME)
		finding->meaning = unread_runtimes(profile);
	finding->fix = advice[finding->cause].fix;
	finding->command = advice[finding->cause].command;
	return (finding->cause != CAUSE_DUMP_TOO_SMALL ||
		advise_on_dump_size(profile, finding, arena)) &&
	       advise_for_recorder(profile, finding, arena);
}
