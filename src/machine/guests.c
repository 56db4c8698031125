#include "machine/guests.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

#include "base/lines.h"
#include "machine/kernel/kernel.h"

struct unspool_error *guests_read_options(struct modules *modules)
{
	const struct unspool_open_opts *options = modules->options;
	if (options->guestkallsyms)
		TRY(kernel_read_kallsyms(options->guestkallsyms, &modules->guest_kallsyms));
	if (options->guestvmlinux)
		TRY(finder_open_path(modules->finder, options->guestvmlinux,
				     &modules->guest_vmlinux));
	int failure = options->guestmodules
			      ? file_read_any(options->guestmodules, &modules->guest_modules)
			      : 0;
	if (failure)
		return error_system(failure, "%s", options->guestmodules);
	DIR *folder = options->guestmount ? opendir(options->guestmount) : NULL;
	if (options->guestmount && !folder)
		return error_system(errno, "%s", options->guestmount);
	if (folder)
		closedir(folder);
	return NULL;
}

// Any maps that the recording has come later, and replace these.
static bool add_map(struct system *system, int32_t machine, struct map map)
{
	struct event event;
	event_start(&event, EVENT_MAP);
	event.machine = machine;
	event.map = map;
	event.map.is_fallback = true;
	return map.path && system_apply(system, &event);
}

// Up to where the next module starts.
static uint64_t room_at(const struct machine *machine, uint64_t start)
{
	const struct mapping *next = space_find_from(machine->kernel_space, start);
	while (next && (next->start <= start || next->module->kind != MODULE_KERNEL_MODULE))
		next = space_find_from(machine->kernel_space, next->end);
	return (next ? next->start : UINT64_MAX) - start;
}

// Lines of "NAME SIZE USERS USED-BY STATE ADDRESS", and perhaps a note of taint.
static bool add_modules(struct system *system, int32_t machine, struct bytes text)
{
	struct lines lines = lines_over(text);
	for (struct cursor line; lines_next(&lines, &line);) {
		struct bytes name = take_word(&line);
		struct map map = { MAP_KERNEL_MODULE, .size = take_decimal(&line) };
		for (int field = 0; field < 3; field++)
			take_word(&line);
		map.start = take_hex(&line);
		if (line.failed || !map.start)
			continue;
		// Since Linux 6.4 the size counts data that lies elsewhere, so it may reach over
		// the code of the next module.
		map.size = MIN(map.size, room_at(system_machine(system, machine), map.start));
		AUTO_FREE char *path = memory_format("[%.*s]", (int)name.size, name.at);
		map.path = path;
		if (!add_map(system, machine, map))
			return false;
	}
	return true;
}

static bool add_guest(struct system *system, int32_t machine, struct bytes modules)
{
	AUTO_FREE char *path =
		machine == MACHINE_DEFAULT_GUEST
			? memory_copy_string("[guest.kernel.kallsyms]")
			: memory_format("[guest.kernel.kallsyms.%" PRId32 "]", machine);
	return add_map(system, machine,
		       (struct map){ MAP_KERNEL_IMAGE, .size = UINT64_MAX, .path = path }) &&
	       add_modules(system, machine, modules);
}

static bool add_mounted_guest(struct system *system, const char *mount, const char *name)
{
	struct cursor number =
		cursor_over((struct bytes){ (const uint8_t *)name, strlen(name) }, false);
	uint64_t pid = take_decimal(&number);
	if (number.failed || number.left || name[0] == '0' || pid > INT32_MAX)
		return true;
	CLEANUP(text_free) struct text modules = { 0 };
	AUTO_FREE char *path = memory_format("%s/%s/proc/modules", mount, name);
	if (!path || !finder_read_text(system->modules->finder, path, &modules))
		modules.size = 0;
	return add_guest(system, (int32_t)pid, text_bytes(&modules));
}

bool guests_add(struct system *system)
{
	const struct modules *modules = system->modules;
	const struct unspool_open_opts *options = modules->options;
	if ((options->guestkallsyms || options->guestvmlinux || options->guestmodules) &&
	    !add_guest(system, MACHINE_DEFAULT_GUEST, text_bytes(&modules->guest_modules)))
		return false;
	AUTO_FREE struct dirent **entries = NULL;
	int count =
		options->guestmount ? scandir(options->guestmount, &entries, NULL, alphasort) : 0;
	if (count < 0)
		memory_note_if_exhausted(errno);
	bool is_done = true;
	for (int i = 0; i < count; i++) {
		is_done = is_done &&
			  add_mounted_guest(system, options->guestmount, entries[i]->d_name);
		free(entries[i]);
	}
	return is_done;
}
