// Loads the program into the kernel. Nothing is pinned, so all of it goes when its descriptors are
// closed, however the recorder ends.
#pragma once

#include "base/cursor.h"
#include "record/bpf/layout.h"

// These are descriptors, or negative.
struct loaded_program {
	int sample_program;
	int samples, processes, pythons;     // These are its maps.
	int fork_link, exec_link, exit_link; // They keep the other programs attached.
};

#define NOTHING_LOADED ((struct loaded_program){ -1, -1, -1, -1, -1, -1, -1 })

// This is the ELF file that clang made of program.bpf.c.
extern const struct bytes program_object;

// Takes NOTHING_LOADED. Returns NULL, or why it cannot be done. Unload the program either way.
const char *program_load(struct loaded_program *loaded, const struct program_settings *settings,
			 size_t ring_size);
void program_unload(struct loaded_program *loaded);
// This is for anyone who loads the object, before that is done.
struct bpf_object;
bool program_size_python_maps(struct bpf_object *object, const struct program_settings *settings);
// Has samples of the process list its Python frames.
void program_watch_python(const struct loaded_program *loaded, uint32_t pid,
			  const struct python_layout *layout);
// Tells whether reading user memory in an interrupt can lock up the kernel that uname(2) describes.
bool kernel_may_lock_up(const char *release, const char *version);
