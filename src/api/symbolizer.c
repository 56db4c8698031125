// Opening a symbolizer, and finding things in it by name.
#include "api/symbolizer.h"

#include <unistd.h>

#include "api/api.h"
#include "base/limits.h"

static struct unspool_error *set_up(struct unspool_symbolizer *symbolizer,
				    const struct unspool_symbolizer_opts *opts)
{
	TRY_ALLOC(symbolizer);
	struct unspool_symbolizer_opts *options = &symbolizer->options;
	TRY(COPY_FLAGGED_OPTIONS(options, opts, FLAGS_UP_TO(UNSPOOL_SYMBOLIZER_NO_DEBUGINFOD)));
	TRY_ALLOC(arena_keep_string(&symbolizer->strings, &options->sysroot) &&
		  arena_keep_strings(&symbolizer->strings, &options->search));
	TRY_ALLOC(symbolizer->caches = NEW_ARRAY(struct name_cache, LIMIT_THREADS));
	symbolizer->finder = finder_new(&(struct finder_options){
		.sysroot = options->sysroot,
		.search = options->search,
		.no_debuginfod = options->flags & UNSPOOL_SYMBOLIZER_NO_DEBUGINFOD,
	});
	TRY_ALLOC(symbolizer->finder);
	return NULL;
}

static struct unspool_error *hand_over(struct unspool_symbolizer *symbolizer,
				       struct unspool_error *error, struct unspool_symbolizer **out)
{
	error = error_for_caller(error);
	if (error)
		unspool_symbolizer_close(symbolizer);
	*out = error ? NULL : symbolizer;
	return error;
}

struct unspool_error *unspool_symbolizer_open(const char *path,
					      const struct unspool_symbolizer_opts *opts,
					      struct unspool_symbolizer **out)
{
	struct unspool_symbolizer *symbolizer = NEW(struct unspool_symbolizer);
	struct unspool_error *error = set_up(symbolizer, opts);
	if (!error)
		error = finder_open_path(symbolizer->finder, path, &symbolizer->binary);
	return hand_over(symbolizer, error, out);
}

static struct unspool_error *attach(struct unspool_symbolizer *symbolizer, int32_t pid)
{
	symbolizer->process.pid = pid ? pid : getpid();
	symbolizer->process.finder = symbolizer->finder;
	int failure = live_process_update(&symbolizer->process);
	return failure ? error_system(failure, "cannot read the maps of process %d", pid) : NULL;
}

struct unspool_error *unspool_symbolizer_open_process(int32_t pid,
						      const struct unspool_symbolizer_opts *opts,
						      struct unspool_symbolizer **out)
{
	struct unspool_symbolizer *symbolizer = NEW(struct unspool_symbolizer);
	struct unspool_error *error = set_up(symbolizer, opts);
	return hand_over(symbolizer, error ? error : attach(symbolizer, pid), out);
}

void unspool_symbolizer_close(struct unspool_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	pool_free(symbolizer->pool);
	for (size_t i = 0; symbolizer->caches && i < LIMIT_THREADS; i++) {
		struct name_cache *cache = &symbolizer->caches[i];
		table_free(&cache->table);
		vec_free(&cache->names);
		arena_free(&cache->arena);
		text_free(&cache->scratch);
	}
	free(symbolizer->caches);
	live_process_free(&symbolizer->process);
	finder_free(symbolizer->finder);
	arena_free(&symbolizer->strings);
	free(symbolizer);
	memory_take_failure(); // it is no concern of the next call
}

struct unspool_error *symbolizer_finish_call(struct unspool_symbolizer *symbolizer,
					     struct unspool_error *error)
{
	struct notifier notifier = { .warning = symbolizer->options.warning,
				     .context = symbolizer->options.context };
	finder_warn(symbolizer->finder, &notifier);
	return error_for_caller(error);
}

static struct unspool_error *not_found(const struct unspool_symbolizer *symbolizer,
				       const char *what, const char *name)
{
	if (!symbolizer->binary)
		return error_new(UNSPOOL_ERROR_NOT_FOUND, "process %d has no %s '%s'",
				 symbolizer->process.pid, what, name);
	return error_new(UNSPOOL_ERROR_NOT_FOUND, "%s has no %s '%s'",
			 binary_elf(symbolizer->binary)->path, what, name);
}

struct unspool_error *unspool_symbolizer_find_symbol(struct unspool_symbolizer *symbolizer,
						     const char *name, uint64_t *address,
						     uint64_t *size)
{
	struct symbol symbol;
	if (!symbolizer->binary)
		live_process_update(&symbolizer->process);
	bool is_found = symbolizer->binary
				? binary_find_symbol(symbolizer->binary, name, &symbol)
				: live_process_find_symbol(&symbolizer->process, name, &symbol);
	*address = is_found ? symbol.start : 0;
	*size = is_found ? symbol.end - symbol.start : 0;
	return symbolizer_finish_call(symbolizer,
				      is_found ? NULL : not_found(symbolizer, "symbol", name));
}

struct unspool_error *unspool_symbolizer_find_section(struct unspool_symbolizer *symbolizer,
						      const char *name, uint64_t *address,
						      uint64_t *size)
{
	*address = *size = 0;
	if (!symbolizer->binary)
		return not_found(symbolizer, "section", name);
	vec_for_each(section, &binary_elf(symbolizer->binary)->sections) {
		if (section->flags & SHF_ALLOC && same_string(section->name, name)) {
			*address = section->address;
			*size = section->size;
			return NULL;
		}
	}
	return not_found(symbolizer, "section", name);
}

size_t unspool_symbolizer_address_size(const struct unspool_symbolizer *symbolizer)
{
	return symbolizer->binary ? binary_elf(symbolizer->binary)->word_size : sizeof(void *);
}
