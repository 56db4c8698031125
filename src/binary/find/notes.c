// The finder's warnings, and the words for the limits that files may pass.
#include <errno.h>
#include <inttypes.h>

#include "base/decompress.h"
#include "base/limits.h"
#include "binary/find/internal.h"

#define MAX_REMEMBERED_NOTES 1024

void finder_note(struct finder *finder, const char *format, ...)
{
	CLEANUP(text_free) struct text note = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&note, format, arguments);
	va_end(arguments);
	pthread_mutex_lock(&finder->lock);
	if (text_string(&note))
		strings_add(&finder->notes, note.at);
	pthread_mutex_unlock(&finder->lock);
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void finder_warn(struct finder *finder, const struct notifier *notifier)
{
	AUTO_VEC VEC(const char *) fresh = { 0 };
	pthread_mutex_lock(&finder->lock);
	for (; finder->notes_told < finder->notes.all.count; finder->notes_told++)
		(void)vec_push(&fresh, strings_at(&finder->notes, finder->notes_told));
	pthread_mutex_unlock(&finder->lock);
	vec_sort(&fresh, compare_strings);
	vec_for_each(note, &fresh)
		notify_warning(notifier, "%s", *note);
}

void finder_limit_notes(struct finder *finder)
{
	if (finder->notes_told <= MAX_REMEMBERED_NOTES ||
	    finder->notes_told < finder->notes.all.count)
		return;
	strings_free(&finder->notes);
	finder->notes_told = 0;
}

void finder_note_expansion(struct finder *finder, const char *path, const char *part,
			   uint64_t stored_size)
{
	uint64_t limit = MIN(decompress_allowance(stored_size), LIMIT_DECOMPRESSED_SIZE);
	finder_note(finder,
		    "%s: %s would expand past the limit, which is %" PRIu64
		    " MiB for this file, so it is not used",
		    path, part, limit / MIB);
}

struct bytes finder_section_data(struct finder *finder, const struct elf *elf,
				 struct elf_section *section)
{
	struct bytes data = elf_section_data(elf, section);
	if (!section || data.size || !finder)
		return data;
	if (section->is_too_large)
		finder_note_expansion(finder, elf->path, section->name, elf->stored_size);
	else
		finder_note(finder,
			    "%s: %s, at offset %#" PRIx64
			    ", is damaged or of an unknown kind, so it is not used",
			    elf->path, section->name, section->offset);
	return data;
}

void finder_note_long_text(struct finder *finder, const char *file, const char *unused_part)
{
	uint64_t limit = LIMIT_TEXT_FILE_SIZE;
	finder_note(finder,
		    "%s is past the limit of %" PRIu64 " GiB for a text file, so %s is not used",
		    file, limit / GIB, unused_part);
}

bool finder_read_text(struct finder *finder, const char *path, struct text *contents)
{
	int failure = file_read(path, contents);
	if (failure == EFBIG)
		finder_note_long_text(finder, path, "it");
	return !failure;
}

void finder_demangle(struct finder *finder, const char *path, const char *name,
		     enum demangle_style style, struct text *out)
{
	if (unlikely(!demangle(name, style, out)))
		finder_note(finder,
			    "%s: names are cut or left mangled, since they pass the limit of %zu "
			    "KiB, or of %zu KiB while mangled",
			    path, LIMIT_NAME_LENGTH / KIB, LONGEST_MANGLED_NAME / KIB);
}
