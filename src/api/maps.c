// The address spaces that single samples are unwound against.
#include <unistd.h>

#include "api/unwinder.h"
#include "binary/live_process.h"
#include "machine/placement.h"

struct unspool_error *unspool_maps_open(struct unspool_unwinder *unwinder, int32_t pid,
					struct unspool_maps **out)
{
	struct unspool_maps *maps = *out = NEW(struct unspool_maps);
	if (maps)
		*maps = (struct unspool_maps){ unwinder, pid };
	return error_for_caller(NULL);
}

struct unspool_error *unspool_maps_copy(const struct unspool_maps *maps, int32_t pid,
					struct unspool_maps **out)
{
	TRY(unspool_maps_open(maps->unwinder, pid, out));
	(*out)->space = space_keep(maps->space);
	return NULL;
}

void unspool_maps_close(struct unspool_maps *maps)
{
	if (maps)
		space_release(&maps->unwinder->spaces, &maps->space);
	free(maps);
}

static struct unspool_error *add(struct unspool_maps *maps, struct map map)
{
	struct unspool_unwinder *unwinder = maps->unwinder;
	struct event event = { .kind = EVENT_MAP, .pid = maps->pid, .map = map };
	struct module *module =
		modules_for_map(&unwinder->engine.modules, unwinder->kernel, maps->pid, 0, &map);
	TRY_ALLOC(module);
	uint64_t offset = module->kind == MODULE_ANONYMOUS ? map.start
			  : module->kind == MODULE_VDSO	   ? 0
							   : map.offset;
	TRY_ALLOC(
		placement_map(&unwinder->spaces, &maps->space, &event,
			      (struct mapping){ map.start, map.start + map.size, offset, module }));
	return NULL;
}

static struct unspool_error *check_range(uint64_t start, uint64_t end)
{
	return start < end ? NULL
			   : error_new(UNSPOOL_ERROR_USAGE, "a mapping has to end after it starts");
}

struct unspool_error *unspool_maps_add(struct unspool_maps *maps, const struct unspool_map *map)
{
	struct unspool_map given;
	struct file_identity identity = { 0 };
	TRY(COPY_OPTIONS(&given, map));
	TRY(check_range(given.start, given.end));
	if (given.build_id)
		identity.build_id =
			build_id_from_bytes((struct bytes){ given.build_id, given.build_id_size });
	return error_for_caller(add(maps, (struct map){ .start = given.start,
							.size = given.end - given.start,
							.offset = given.offset,
							.path = given.path ? given.path : "",
							.identity = &identity }));
}

struct unspool_error *unspool_maps_remove(struct unspool_maps *maps, uint64_t start, uint64_t end)
{
	TRY(check_range(start, end));
	bool is_done =
		space_map(&maps->unwinder->spaces, &maps->space, (struct mapping){ start, end });
	return error_for_caller(is_done ? NULL : error_no_memory());
}

static struct unspool_error *read_process(struct unspool_maps *maps)
{
	CLEANUP(live_process_free)
	struct live_process process = { .pid = maps->pid ? maps->pid : getpid(),
					.finder = maps->unwinder->engine.modules.finder };
	int failure = live_process_update(&process);
	if (failure)
		return error_system(failure, "cannot read the maps of process %d", process.pid);
	space_release(&maps->unwinder->spaces, &maps->space);
	vec_for_each(live, &process.maps) {
		struct file_identity identity = { .device = live->device, .inode = live->inode };
		if (live->is_code)
			TRY(add(maps, (struct map){ .start = live->start,
						    .size = live->end - live->start,
						    .offset = live->offset,
						    .path = live->path,
						    .identity = &identity }));
	}
	return NULL;
}

struct unspool_error *unspool_maps_read_process(struct unspool_maps *maps)
{
	return error_for_caller(read_process(maps));
}
