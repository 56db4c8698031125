// The kernel that one machine of one recording ran, and where its names can be had: in its ELF
// files, or else in a list of symbols.
#pragma once

#include "binary/kallsyms/running.h"
#include "machine/module/module.h"

// Two clocks drift apart by at most one part in so many. NTP keeps it to half that.
#define CLOCK_DRIFT_DIVISOR 1000

enum list_source {
	LIST_VOUCHED, // the user gave it, or it came with the recording
	LIST_RUNNING,
	LIST_CACHED, // of the same build, on some boot
};

struct kernel_list {
	struct once once;
	struct kallsyms *symbols; // NULL if none can be trusted to be this kernel's
	bool owns_symbols;
	enum list_source source;
	uint64_t reference; // where it has the image's reference symbol; 0 if nowhere
	bool is_same_boot;  // so its addresses are the recorded ones
};

struct kernel {
	struct modules *modules;
	const struct origin *origin;
	int32_t machine;
	const char *root; // of a guest, under --guestmount; else NULL

	// From the first map of its image, which comes before any sample.
	struct module *image;
	uint64_t reference_address, image_end;
	atomic_bool has_exact_end; // a symbol marks it
	// If addresses are hidden from perf, it records no such map. This stands in for the image.
	struct module unmapped;
	_Atomic uint64_t first_map_time;     // 0 if none has a time
	_Atomic uint64_t first_sample_time;  // 0 until there is one
	uint64_t earliest_time, latest_time; // of the host's maps and exits

	struct once running_once;
	bool is_running;
	struct running_list running;
	struct kernel_list code_list, whole_list; // the first may have only the image's code
};

// The modules own it. NULL if memory ran out.
struct kernel *kernel_new(struct modules *modules, const struct origin *origin, int32_t machine);
void kernel_free(struct kernel *kernel);
void kernel_note_image(struct kernel *kernel, struct module *image, const struct map *map);
void kernel_note_module(struct kernel *kernel, const struct module *module);

// When this machine started, in nanoseconds since 1970.
uint64_t kernel_boot_time(void);
bool kernel_is_on_this_machine(const struct kernel *kernel);
// Whether the recording was made on this machine since it started, as far as times tell.
bool kernel_is_this_boot(const struct kernel *kernel);
// Moments that are sure to be before and after a time of the recording, in nanoseconds since 1970;
// 0 and UINT64_MAX if there is no telling. The second is for when all has been read.
uint64_t kernel_moment_before(const struct kernel *kernel, uint64_t time);
uint64_t kernel_moment_after(const struct kernel *kernel, uint64_t time);
// The image that a kernel address in no map may belong to, and the address that its offsets count
// from; NULL if there is no telling.
struct module *kernel_unmapped_image(const struct modules *modules, uint64_t address,
				     uint64_t *base);
// Whether some kernel's image has no map, or the running one does not show us its symbols.
bool kernel_any_is_hidden(const struct modules *modules);
// Whether it is the same build as the kernel that we run under.
bool kernel_is_running(struct kernel *kernel);
// Of the running kernel, or of one of its modules if `module` is not NULL.
struct build_id kernel_running_build_id(const struct module *module);

// Where a list or an ELF file has the symbols that the image's map was measured by; 0 if nowhere.
struct landmarks {
	uint64_t reference, text_end, data_end;
};

// False if they cannot be the recorded kernel's.
bool kernel_fits(const struct kernel *kernel, struct landmarks landmarks);

// As a list has it: "snd_pcm" for "/lib/modules/.../snd-pcm.ko.xz", or for "[snd_pcm]".
struct module_name {
	char text[64];
};

struct module_name kernel_module_name(const struct module *module);

// lists.c

// Reads a file that the user named.
struct unspool_error *kernel_read_kallsyms(const char *path, struct kallsyms **out) MUST_CHECK;
// The cheapest list that names the code of an image or module.
const struct kernel_list *kernel_list_for(const struct module *module);
// In the kernel's image or one of its modules. The symbol's addresses become offsets.
bool kernel_find_symbol(struct module *module, enum symbol_kind kind, uint64_t offset,
			struct symbol *symbol);

// files.c

// Sets the binary of an image or module, and the address that its offsets count from there.
enum find_result kernel_find_file(struct module *module);
// False if the offset is in a part of the file that we cannot place.
bool kernel_address_of(const struct module *module, uint64_t offset, uint64_t *address);
