// What runtimes may call.
#include "base/limits.h"
#include "os/proc.h"
#include "os/process_memory.h"
#include "runtime/shared.h"

void runtime_shared_free(struct runtime_shared *shared)
{
	free(shared->blocks);
	table_free(&shared->modules);
	table_free(&shared->entries);
}

void runtime_shared_forget(struct runtime_shared *shared, struct name_table *names)
{
	name_table_free(names);
	table_free(&shared->modules);
	table_free(&shared->entries);
	shared->frames_made = 0;
}

static bool find_exported(const struct elf *elf, const char *name, uint64_t *address)
{
	struct elf_symbol_table table = elf_symbol_table(elf, SHT_DYNSYM);
	struct elf_symbol symbol;
	for (size_t i = 0; elf_symbol_at(&table, i, &symbol); i++) {
		*address = symbol.value;
		if (symbol.is_in_file && same_string(symbol.name, name))
			return true;
	}
	return false;
}

// An index of all names takes so long to build that a short-lived process would be gone.
bool runtime_find_symbol(struct runtime_process *process, const char *name, uint64_t *address)
{
	struct binary *binary = module_binary(process->module);
	struct symbol symbol;
	if (!binary || !(find_exported(binary_elf(binary), name, &symbol.start) ||
			 binary_find_symbol(binary, name, &symbol)))
		return false;
	*address = symbol.start + process->bias;
	return true;
}

// NULL if it cannot be read.
static const uint8_t *block_at(struct runtime_process *process, uint64_t address)
{
	struct runtime_shared *shared = process->shared;
	if (!shared->blocks && !(shared->blocks = NEW_ARRAY(struct memory_block, MEMORY_BLOCKS)))
		return NULL;
	struct memory_block *block = &shared->blocks[hash_u64(address) % MEMORY_BLOCKS];
	if (block->address != address || block->epoch != process->epoch) {
		block->address = address;
		block->epoch = process->epoch;
		block->is_readable = process_memory_read(process->memory, address, block->bytes,
							 sizeof block->bytes);
	}
	return block->is_readable ? block->bytes : NULL;
}

bool runtime_read(struct runtime_process *process, uint64_t address, void *to, size_t size)
{
	if (size > MEMORY_BLOCK_SIZE)
		return process_memory_read(process->memory, address, to, size);
	for (size_t done = 0; done < size;) {
		size_t into = (address + done) % MEMORY_BLOCK_SIZE;
		size_t part = MIN(size - done, MEMORY_BLOCK_SIZE - into);
		const uint8_t *block = block_at(process, address + done - into);
		if (!block)
			return false;
		memcpy((uint8_t *)to + done, block + into, part);
		done += part;
	}
	return true;
}

bool runtime_is_at_rest(const struct event *sample)
{
	const struct sample_detail *detail = sample->sample.detail;
	return detail && detail->rest_mark &&
	       proc_rest_mark(sample->pid, sample->tid) == detail->rest_mark;
}

void runtime_hurry(struct runtime_process *process)
{
	const struct input_format *format = process->input->format;
	if (format && format->hurry)
		format->hurry(process->input);
}

uint64_t runtime_read_uint(struct runtime_process *process, uint64_t address, unsigned size,
			   bool *failed)
{
	uint8_t bytes[sizeof(uint64_t)];
	*failed = *failed || size > sizeof bytes || !runtime_read(process, address, bytes, size);
	struct cursor c = cursor_over((struct bytes){ bytes, size }, false);
	return *failed ? 0 : take_uint(&c, size);
}

// Leaves NULL as it is. False if memory ran out.
static bool intern(struct input *input, const char **string)
{
	return !*string || (*string = strings_intern(&input->names.strings, *string));
}

// NONE if memory ran out.
static uint32_t module_named(struct runtime_process *process, const char *path)
{
	struct name_table *names = &process->input->names;
	enum language language = process->runtime->language;
	if (!intern(process->input, &path))
		return NONE;
	uint64_t hash = hash_u64((uintptr_t)path);
	table_for_each_match(number, &process->shared->modules, hash)
		if (names->modules.at[number]->path == path &&
		    names->modules.at[number]->language == language)
			return number;
	struct table_module *module = name_table_add_module(
		names, (struct table_module){ MODULE_ANONYMOUS, .path = path, .pid = -1,
					      .language = language });
	return module && table_add(&process->shared->modules, hash, module->number) ? module->number
										    : NONE;
}

// Their strings are interned.
static bool are_same_entries(const struct table_entry *a, const struct table_entry *b)
{
	if (a->module != b->module || a->frame_count != b->frame_count)
		return false;
	for (size_t i = 0; i < a->frame_count; i++)
		if (a->frames[i].name != b->frames[i].name ||
		    a->frames[i].file != b->frames[i].file ||
		    a->frames[i].line != b->frames[i].line ||
		    a->frames[i].column != b->frames[i].column ||
		    a->frames[i].definition.line != b->frames[i].definition.line)
			return false;
	return true;
}

// Gives the entry's offset, which is its index; NONE if memory ran out.
static uint32_t add_entry(struct runtime_process *process, struct table_entry entry)
{
	struct name_table *names = &process->input->names;
	uint64_t hash = hash_u64(entry.module);
	for (size_t i = 0; i < entry.frame_count; i++) {
		hash = hash_mix(hash, (uintptr_t)entry.frames[i].name);
		hash = hash_mix(hash_mix(hash, (uintptr_t)entry.frames[i].file),
				hash_pair(entry.frames[i].line, entry.frames[i].column));
	}
	table_for_each_match(index, &process->shared->entries, hash)
		if (are_same_entries(&names->entries.at[index], &entry))
			return index;
	struct resolved_frame added;
	return name_table_add_symbolic(names, entry, &added) &&
			       table_add(&process->shared->entries, hash, added.offset)
		       ? added.offset
		       : NONE;
}

bool runtime_frame(struct runtime_process *process, const char *module,
		   const struct source_frame *functions, size_t count, struct frame *frame)
{
	struct source_frame kept[LIMIT_INLINE_DEPTH];
	count = MIN(count, LIMIT_INLINE_DEPTH);
	process->shared->frames_made++;
	for (size_t i = 0; i < count; i++) {
		kept[i] = (struct source_frame){ functions[i].name, NULL, functions[i].file,
						 functions[i].line, functions[i].column };
		if (!intern(process->input, &kept[i].name) ||
		    !intern(process->input, &kept[i].file))
			return false;
		if (functions[i].definition.line)
			kept[i].definition =
				(struct definition){ .file = kept[i].file,
						     .line = functions[i].definition.line };
	}
	struct table_entry entry = {
		.module = module_named(process, module),
		.has_plain_names = true,
		.frame_count = count,
		.frames = kept,
		.symbol = count ? kept[count - 1].name : NULL,
	};
	uint32_t offset = entry.module == NONE ? NONE : add_entry(process, entry);
	*frame =
		(struct frame){ .offset = offset, .module = entry.module, .flags = FRAME_SYMBOLIC };
	return offset != NONE;
}

enum attachment runtime_decline(struct runtime_process *process, const char *format, ...)
{
	CLEANUP(text_free) struct text text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&text, format, arguments);
	va_end(arguments);
	if (text_string(&text))
		process->shared->declined = strings_intern(&process->input->strings, text.at);
	return ATTACH_NEVER;
}
