#include "runtime/v8/v8.h"

#include <elf.h>

// Distributions keep V8 in libnode, and then the program itself turns out to have none.
static bool recognises(const char *path)
{
	const char *name = base_name(path);
	if (starts_with(name, "libnode.so") || starts_with(name, "nodejs"))
		return true;
	return starts_with(name, "node") && strchr("0123456789-. ", name[strlen("node")]);
}

// V8 may map the file's builtins a second time, and a running process may list that map first.
static bool is_loaded_here(struct runtime_process *process)
{
	uint64_t header;
	char magic[SELFMAG];
	return module_address_of(process->module, 0, &header) &&
	       runtime_read(process, header + process->bias, magic, sizeof magic) &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static enum attachment attach(struct runtime_process *process)
{
	if (!is_loaded_here(process) || (!process->state && !(process->state = NEW(struct v8))))
		return ATTACH_NEVER;
	struct v8 *v8 = process->state;
	if (!v8->symbols && !(v8->symbols = v8_find_symbols(process)))
		return ATTACH_NEVER;
	v8->places.heap.process = process;
	return v8_read_layout(process, v8->symbols, &v8->places.heap.layout);
}

static void forget(struct runtime_process *process)
{
	v8_places_clear(&((struct v8 *)process->state)->places);
}

static void detach(struct runtime_process *process)
{
	struct v8 *v8 = process->state;
	free(v8->symbols);
	v8_places_clear(&v8->places);
	vec_free(&v8->pending);
	vec_free(&v8->amended);
	free(v8);
}

const struct runtime v8_runtime = {
	.name = "Node",
	.language = LANGUAGE_JAVASCRIPT,
	.recognises = recognises,
	.attach = attach,
	.detach = detach,
	.forget = forget,
	.step = v8_step,
	.amend = v8_amend,
};
