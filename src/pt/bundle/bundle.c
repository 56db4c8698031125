// Opening the files of a bundle.
#include "pt/bundle/bundle.h"

#include <errno.h>
#include <inttypes.h>

#include "base/lines.h"

struct damage_note {
	const char *path;
	struct unspool_error *error;
};

static void note_damage(void *context, uint64_t offset, const char *method, const char *fault)
{
	struct damage_note *note = context;
	if (!note->error)
		note->error =
			error_new(UNSPOOL_ERROR_INPUT, "%s: offset %" PRIu64 ": the %s data %s",
				  note->path, offset, method, fault);
}

// A pipe or a compressed file is read to its end first.
static struct unspool_error *map_any(const char *path, struct mapped_file *file,
				     uint64_t *stored_size)
{
	CLEANUP(stream_close) struct stream stream = { .fd = -1 };
	TRY(stream_open(&stream, path));
	struct damage_note note = { path };
	stream_expand(&stream, note_damage, &note);
	struct unspool_error *error = stream_map_whole(&stream);
	if (note.error)
		unspool_error_free(error);
	TRY(note.error ? note.error : error);
	if (stored_size)
		*stored_size = stream.stored_size;
	stream_seek(&stream, (struct bytes){ 0 });
	*file = stream.file;
	stream.file = (struct mapped_file){ 0 };
	return NULL;
}

// Further on, a log from a serial line may well have zeros in it. UTF-16 has one this early.
static bool starts_as_binary(struct bytes bytes)
{
	return bytes.size && memchr(bytes.at, 0, MIN(bytes.size, 4));
}

static struct unspool_error *read_with(struct bundle *bundle, const char *path,
				       bool (*read)(struct bundle *, const char *, struct bytes))
{
	CLEANUP(file_unmap) struct mapped_file file = { 0 };
	TRY(map_any(path, &file, NULL));
	if (read != bundle_read_ktrace && starts_as_binary(file.bytes))
		return error_new(UNSPOOL_ERROR_INPUT, "%s: is not text in ASCII or UTF-8", path);
	TRY_ALLOC(read(bundle, path, file.bytes));
	return NULL;
}

static struct unspool_error *open_traces(struct bundle *bundle,
					 const struct unspool_trace_files *files)
{
	if (files->pt) {
		struct trace_file trace = { files->id, bundle->input->name };
		TRY_ALLOC(vec_push(&bundle->traces, trace));
		return map_any(files->pt, &bundle->traces.at->file,
			       &bundle->traces.at->stored_size);
	}
	TRY(read_with(bundle, files->pt_list, bundle_read_trace_list));
	if (!bundle->traces.count)
		return error_new(UNSPOOL_ERROR_INPUT, "%s: lists no trace, as ID PATH",
				 files->pt_list);
	vec_for_each(trace, &bundle->traces) {
		int failure = file_map(trace->path, &trace->file);
		if (failure)
			return error_system(failure, "%s: %s", files->pt_list, trace->path);
		trace->stored_size = trace->file.bytes.size;
	}
	return NULL;
}

// Takes a last ":NUMBER" or "@NUMBER" off `spec`. Numbers are hexadecimal if they start with 0x.
static bool take_last_number(char *spec, char separator, uint64_t *number)
{
	char *mark = strrchr(spec, separator), *end;
	if (!mark || hex_digit(mark[1]) < 0)
		return false;
	bool is_hex = (mark[1] == '0' && (mark[2] | 0x20) == 'x');
	errno = 0;
	uint64_t value = strtoull(mark + 1, &end, is_hex ? 16 : 10);
	if (*end || errno)
		return false;
	*number = value;
	*mark = '\0';
	return true;
}

static struct unspool_error *add_image(struct bundle *bundle, struct image image)
{
	TRY_ALLOC(vec_reserve(&bundle->images, 1));
	int failure = file_map(image.path, &image.file);
	if (failure)
		return error_system(failure, "%s", image.path);
	size_t size = image.file.bytes.size;
	image.size = MIN(image.size, size - MIN(image.offset, size));
	bundle->images.at[bundle->images.count++] = image;
	return image.size
		       ? NULL
		       : error_new(UNSPOOL_ERROR_INPUT,
				   "%s: has no bytes to map at offset %" PRIu64 "; its size is %zu",
				   image.path, image.offset, size);
}

static struct unspool_error *open_image(struct bundle *bundle, const char *spec)
{
	char *path = arena_copy_string(&bundle->input->strings.arena, spec);
	TRY_ALLOC(path);
	struct image image = { path, .size = UINT64_MAX };
	if (!take_last_number(path, '@', &image.address))
		return error_new(UNSPOOL_ERROR_USAGE,
				 "'%s' is not an image: give PATH:OFFSET:SIZE@ADDRESS, as in "
				 "a.out:0x1000:0x27@0x401000",
				 spec);
	uint64_t last;
	if (take_last_number(path, ':', &last))
		*(take_last_number(path, ':', &image.offset) ? &image.size : &image.offset) = last;
	image.is_kernel = is_kernel_address(image.address);
	return add_image(bundle, image);
}

static void close_elf(struct elf **elf)
{
	elf_close(*elf);
}

static struct unspool_error *open_elf(struct bundle *bundle, const char *path, bool is_kernel)
{
	int failure;
	CLEANUP(close_elf) struct elf *elf = elf_open(path, &failure);
	if (!elf)
		return failure == ENOEXEC
			       ? error_new(UNSPOOL_ERROR_INPUT, "%s: is not an ELF file", path)
			       : error_system(failure, "%s", path);
	TRY_ALLOC(path = strings_intern(&bundle->input->strings, path));
	size_t count = bundle->images.count;
	vec_for_each(segment, &elf->segments) {
		// A kernel's boot code runs before paging, and is not where it was linked.
		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || !segment->file_size ||
		    (is_kernel && segment->address < segment->physical_address))
			continue;
		TRY(add_image(bundle, (struct image){ path, .offset = segment->offset,
						      .size = segment->file_size,
						      .address = segment->address,
						      .is_kernel = is_kernel }));
	}
	return bundle->images.count > count
		       ? NULL
		       : error_new(UNSPOOL_ERROR_INPUT, "%s: has no code", path);
}

static struct unspool_error *open_files(struct bundle *bundle,
					const struct unspool_trace_files *files)
{
	TRY(trace_setup_parse(&(struct trace_setup){ 0 }, files->setup)); // wrong usage comes first
	for (const char *const *spec = files->images; spec && *spec; spec++)
		TRY(open_image(bundle, *spec));
	for (const char *const *path = files->elfs; path && *path; path++)
		TRY(open_elf(bundle, *path, false));
	if (files->kernel)
		TRY(open_elf(bundle, files->kernel, true));
	TRY(open_traces(bundle, files));
	if (files->ktrace)
		TRY(read_with(bundle, files->ktrace, bundle_read_ktrace));
	for (const char *const *path = files->maps; path && *path; path++)
		TRY(read_with(bundle, *path, bundle_read_load_log));
	for (const char *const *path = files->ids; path && *path; path++)
		TRY(read_with(bundle, *path, bundle_read_ids));
	if (files->kernel_cr3)
		bundle->kernel_cr3 = files->kernel_cr3;
	TRY(trace_setup_parse(&bundle->setup, files->setup));
	bundle->setup.errata = errata_of(bundle->setup.cpu);
	return NULL;
}

// The pieces are there for whoever only counts them. The rest goes to a trace by bundle_fill().
static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	(void)arena;
	struct bundle *bundle = input->reader;
	bool is_left = bundle->traces_yielded < bundle->traces.count;
	event_start(event, is_left ? EVENT_TRACE_DATA : EVENT_END);
	if (is_left)
		event->trace =
			(struct trace_data){ bundle->traces.at[bundle->traces_yielded].file.bytes,
					     bundle->traces_yielded };
	bundle->traces_yielded += is_left;
	return NULL;
}

static void close_bundle(struct input *input)
{
	struct bundle *bundle = input->reader;
	if (!bundle)
		return;
	vec_for_each(trace, &bundle->traces)
		file_unmap(&trace->file);
	vec_for_each(image, &bundle->images)
		file_unmap(&image->file);
	vec_free(&bundle->traces);
	vec_free(&bundle->images);
	vec_free(&bundle->processes);
	vec_free(&bundle->loads);
	vec_free(&bundle->listed);
	table_free(&bundle->process_table);
	table_free(&bundle->load_table);
	table_free(&bundle->listed_table);
	free(bundle);
}

const struct input_format bundle_format = {
	.name = "intel_pt",
	.next = next_event,
	.close = close_bundle,
};

static struct unspool_error *start_input(struct input *input,
					 const struct unspool_trace_files *files)
{
	struct bundle *bundle = input->reader = NEW(struct bundle);
	input->name = strings_intern(&input->strings, files->pt ? files->pt : files->pt_list);
	TRY_ALLOC(bundle && input->name);
	*bundle = (struct bundle){ input, .kernel_cr3 = CR3_UNKNOWN };
	input->origin.arch = ARCH_X86_64;
	input->trace_setup =
		(struct bytes){ (const uint8_t *)&bundle->setup, sizeof bundle->setup };
	return open_files(bundle, files);
}

struct unspool_error *bundle_open(const struct unspool_trace_files *files,
				  const struct notifier *notifier, struct input **out)
{
	if (!files->pt == !files->pt_list)
		return error_new(UNSPOOL_ERROR_USAGE, "give either --pt or --pt-list");
	struct input *input = NEW(struct input);
	TRY_ALLOC(input);
	input->format = &bundle_format;
	input->notifier = notifier;
	stream_open_empty(&input->stream, "");
	struct unspool_error *error = start_input(input, files);
	if (error)
		input_close(input);
	else
		*out = input;
	return error;
}
