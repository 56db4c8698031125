#include <sys/utsname.h>

#include "api/unwinder.h"
#include "machine/kernel/kernel.h"
#include "unwind/cpu/cpu.h"

static struct unspool_error *describe_machine(struct unspool_unwinder *unwinder,
					      const struct unspool_unwinder_opts *options)
{
	struct origin *origin = &unwinder->origin;
	struct strings *strings = &unwinder->engine.modules.strings;
	struct utsname host;
	origin->arch = options->arch ? arch_from_name(options->arch) : arch_of_host();
	origin->big_endian =
		options->arch ? options->flags & UNSPOOL_UNWINDER_BIG_ENDIAN : HOST_IS_BIG_ENDIAN;
	if (!cpu_of(origin->arch))
		return error_new(UNSPOOL_ERROR_UNSUPPORTED, "the stacks of %s cannot be unwound",
				 options->arch ? options->arch : "this machine");
	if (!options->arch && uname(&host) == 0) {
		TRY_ALLOC(origin->hostname = strings_intern(strings, host.nodename));
		TRY_ALLOC(origin->kernel_release = strings_intern(strings, host.release));
	}
	return NULL;
}

static struct unspool_error *set_up(struct unspool_unwinder *unwinder,
				    const struct unspool_unwinder_opts *opts)
{
	struct unspool_unwinder_opts options;
	TRY_ALLOC(unwinder);
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, FLAGS_UP_TO(UNSPOOL_UNWINDER_BIG_ENDIAN)));
	struct unspool_open_opts files = {
		.size = sizeof files,
		.flags = options.flags & UNSPOOL_UNWINDER_NO_DEBUGINFOD ? UNSPOOL_NO_DEBUGINFOD : 0,
		.sysroot = options.sysroot,
		.search = options.search,
	};
	TRY(engine_init(&unwinder->engine, &files));
	TRY(describe_machine(unwinder, &options));
	TRY_ALLOC(unwinder->kernel =
			  kernel_new(&unwinder->engine.modules, &unwinder->origin, MACHINE_HOST));
	TRY_ALLOC(unwinder->caches = unwinder_new(&unwinder->origin));
	return NULL;
}

struct unspool_error *unspool_unwinder_open(const struct unspool_unwinder_opts *opts,
					    struct unspool_unwinder **out)
{
	struct unspool_unwinder *unwinder = NEW(struct unspool_unwinder);
	struct unspool_error *error = error_for_caller(set_up(unwinder, opts));
	if (error)
		unspool_unwinder_close(unwinder);
	*out = error ? NULL : unwinder;
	return error;
}

void unspool_unwinder_close(struct unspool_unwinder *unwinder)
{
	if (!unwinder)
		return;
	unwinder_free(unwinder->caches);
	space_pool_free(&unwinder->spaces);
	engine_free(&unwinder->engine);
	vec_free(&unwinder->frames);
	vec_free(&unwinder->callers);
	vec_free(&unwinder->pointers);
	free(unwinder);
}

static struct unspool_caller caller_of(const struct modules *modules, const struct frame *frame)
{
	struct module *module = modules->all.at[frame->module];
	bool is_return = frame->flags & FRAME_RETURN;
	bool is_file = module->kind == MODULE_FILE || module->kind == MODULE_VDSO;
	uint64_t address;
	bool is_found = is_file && module_address_of(module, frame->offset - is_return, &address);
	return (struct unspool_caller){ frame->address, is_file ? module->path : NULL,
					is_found ? address + is_return : 0,
					is_return ? UNSPOOL_CALLER_RETURN : 0 };
}

static struct unspool_error *publish_stack(struct unspool_unwinder *unwinder, enum stack_end end)
{
	size_t count = unwinder->frames.count;
	TRY_ALLOC(vec_reserve(&unwinder->callers, count) &&
		  vec_reserve(&unwinder->pointers, count));
	for (size_t i = 0; i < count; i++) {
		unwinder->callers.at[i] =
			caller_of(&unwinder->engine.modules, &unwinder->frames.at[i]);
		unwinder->pointers.at[i] = &unwinder->callers.at[i];
	}
	unwinder->stack = (struct unspool_stack){ unwinder->pointers.at, count,
						  end == END_ENTRY ? NULL : stack_end_name(end) };
	return NULL;
}

struct unspool_error *unwind_snapshot(const struct unspool_maps *maps,
				      const struct unspool_snapshot *given, enum stack_end *end)
{
	struct unspool_unwinder *unwinder = maps->unwinder;
	struct unspool_snapshot snapshot;
	TRY(COPY_FLAGGED_OPTIONS(&snapshot, given, UNSPOOL_SNAPSHOT_32_BIT));
	struct sample sample = {
		.mode = MODE_USER,
		.flags = SAMPLE_WANTS_UNWINDING | SAMPLE_STACK_FULL |
			 (snapshot.flags & UNSPOOL_SNAPSHOT_32_BIT ? SAMPLE_32_BIT : 0),
		.registers = snapshot.registers,
		.register_mask = snapshot.registers ? snapshot.register_mask : 0,
		.stack = { snapshot.stack, snapshot.stack ? snapshot.stack_size : 0 },
	};
	struct stack_request request = { .sample = &sample, .user = maps->space };
	unwinder->frames.count = 0;
	*end = unwind_sample(unwinder->caches, &request, &unwinder->frames);
	if (*end == END_UNSUPPORTED_ARCH)
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "32-bit programs of %s cannot be unwound",
				 arch_name(unwinder->origin.arch));
	if (!unwinder->frames.count)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "the snapshot lacks the program counter or the stack pointer");
	return NULL;
}

struct unspool_error *unspool_unwind(const struct unspool_maps *maps,
				     const struct unspool_snapshot *snapshot,
				     const struct unspool_stack **out)
{
	enum stack_end end = END_ENTRY;
	struct unspool_error *error = error_for_caller(
		unwind_snapshot(maps, snapshot, &end) ?: publish_stack(maps->unwinder, end));
	*out = error ? NULL : &maps->unwinder->stack;
	return error;
}
