// A runtime is an interpreter or a virtual machine whose functions a live recording shows among the
// native frames. Each has a folder of its own and a line in runtimes.c.
//
// A process is recognised by the path of a file whose code it maps. The runtime is then asked to
// attach to it, and asked again before samples for as long as it answers that it is too early. An
// exec or the last exit detaches it, and the child of a fork is attached anew. A process has at
// most one runtime, which is the first that it maps.
//
// Each sample of an attached process is unwound as soon as it is read, in time order and on the
// thread that reads the input, so nothing here needs a lock. The runtime may `step` through frames
// that the native unwinder cannot, and may then `amend` the list of frames. The result goes on as a
// resolved stack whose names are in the input's name table, and that is all that it takes for them
// to reach packed files and every output. Other processes, and files, never come this way.
//
// The process has run on since the sample, and its memory is untrusted. Bound every length and
// chain, check what you read, and leave a frame unnamed on any doubt.
#pragma once

#include "model/input.h"
#include "unwind/unwind.h"

struct runtime_process {
	const struct runtime *runtime;
	void *state; // This is the runtime's own. It is NULL until `attach` sets it.
	int32_t pid;
	struct input *input;
	struct module *module; // This is the file that was recognised.
	uint64_t bias;	       // Add this to an address of that file to get the one in the process.
	int memory;	       // See os/process_memory.h. It is open by the time of `attach`.
	// All that is read within one epoch is read later than that epoch's samples were taken. So
	// what a runtime has cached needs to be checked just once in each. No two processes ever
	// have the same number, and it is never 0.
	uint64_t epoch;
	struct runtime_shared *shared;
};

enum attachment {
	ATTACH_DONE,
	ATTACH_LATER, // The runtime has not set itself up yet.
	ATTACH_NEVER, // The file is no such runtime after all, or runtime_decline() was called.
};

// A sample of an attached process.
struct runtime_sample {
	const struct event *event;
	struct space space; // These are the maps as they were at the sample.
	const struct modules *modules;
	// The innermost comes first, which may be the kernel's. There is no marker for the end. A
	// frame from runtime_frame() has FRAME_SYMBOLIC, and no native one does.
	struct frame_list frames;
	enum stack_end end;
};

// Only `name`, `language`, `recognises` and `attach` are required.
struct runtime {
	const char *name; // People read this, as in "CPython".
	enum language language;

	// This sees the path of all code that any process maps, so it has to be quick.
	bool (*recognises)(const char *path);
	enum attachment (*attach)(struct runtime_process *process);
	// Frees `state`. It is called whenever that is not NULL, whatever `attach` answered.
	void (*detach)(struct runtime_process *process);
	// Drops all frames that it has kept, which are about to mean nothing, and what it has read
	// of the process's code. It comes between samples, unless `state` is NULL.
	void (*forget)(struct runtime_process *process);

	// This is offered each user frame of a stack dump before the native unwinder takes it,
	// except at places that the unwinder has stepped from before. A walk may start over.
	enum foreign_outcome (*step)(struct runtime_process *process,
				     const struct runtime_sample *sample,
				     struct foreign_step *step);
	// Replaces, inserts or removes frames once the stack is unwound, or listed from a recorded
	// chain. False if memory ran out.
	bool (*amend)(struct runtime_process *process, struct runtime_sample *sample);

	// Gives NAME=VALUE for the environment of a command that is about to be launched, or NULL.
	// The input's `has_launch_variables` then says that the command got it.
	const char *(*launch_variable)(const struct input *input);
	bool attaches_after_exit; // It is asked even if the process is gone, and `memory` is -1.
};

// These are all of them. NULL ends the list.
extern const struct runtime *const runtimes[];
// Lists each `launch_variable`, and then NULL, for as long as the input lives. NULL if memory ran
// out.
const char *const *runtimes_launch_variables(struct input *input);

// The rest is what runtimes may call.

// Finds a function or a variable of the recognised file, at its address in the process.
bool runtime_find_symbol(struct runtime_process *process, const char *name, uint64_t *address);

// Reads through a cache that lasts for the epoch. False unless all of it could be read.
bool runtime_read(struct runtime_process *process, uint64_t address, void *to, size_t size)
	MUST_CHECK;
// Reads an unsigned number of 1, 2, 4 or 8 bytes. Failure sticks, as on a cursor: it sets `*failed`
// and gives 0, and nothing is read while `*failed` is set.
uint64_t runtime_read_uint(struct runtime_process *process, uint64_t address, unsigned size,
			   bool *failed);

// Whether the sample's thread is known not to have run since, so that its memory is as it was.
bool runtime_is_at_rest(const struct event *sample);
// Has samples read sooner for a while, which costs some wake-ups.
void runtime_hurry(struct runtime_process *process);

// Makes the frame for a function and the calls that are inlined in it, innermost first. The strings
// are copied, and the same arguments give the same frame in every process. Functions are told apart
// by their name, the line of their definition if it is given, and `module`, which is a path or a
// word such as "[java]". With a `count` of 0 the frame is unnamed. False if memory ran out.
bool runtime_frame(struct runtime_process *process, const char *module,
		   const struct source_frame *functions, size_t count, struct frame *frame)
	MUST_CHECK;

// Leaves the process its native frames. If it has a sample, `doctor` gives the text, also for the
// packed file. The text is whole sentences that say what is wrong and what to do, and has no pid or
// path. Returns ATTACH_NEVER. A runtime that is attached may call it too, and stays attached.
enum attachment runtime_decline(struct runtime_process *process, const char *format, ...)
	PRINTF_LIKE(2, 3);
