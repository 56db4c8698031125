#include "binary/kallsyms/running.h"

#include <errno.h>
#include <unistd.h>

#include "binary/kallsyms/table.h"

static bool read_more(struct running_list *list)
{
	char buffer[16 * KIB];
	ssize_t size;
	do
		size = read(list->fd, buffer, sizeof buffer);
	while (size < 0 && errno == EINTR);
	if (size > 0)
		text_add(&list->unparsed, buffer, size);
	return size > 0 && !list->unparsed.failure;
}

// Adds the lines up to the first that has `ending`; all of them if that is NULL.
static void read_until(struct running_list *list, const char *ending, struct kallsyms *symbols)
{
	struct text *text = &list->unparsed;
	for (bool is_found = false; !is_found && (read_more(list) || text->size);) {
		const char *last =
			ending ? memmem(text->at, text->size, ending, strlen(ending)) : NULL;
		is_found = last;
		last = last ? last + strlen(ending) - 1 : memrchr(text->at, '\n', text->size);
		if (!last)
			return;
		size_t size = last + 1 - text->at;
		kallsyms_add_running_lines(symbols, bytes_slice(text_bytes(text), 0, size));
		memmove(text->at, text->at + size, text->size -= size);
	}
}

struct kallsyms *running_code(struct running_list *list)
{
	if (!once_begin(&list->code_once))
		return list->code;
	list->is_open = file_open_regular("/proc/kallsyms", &list->fd) == 0;
	struct kallsyms *symbols = list->is_open ? kallsyms_start(NULL) : NULL;
	if (symbols) {
		read_until(list, " _stext\n", symbols);
		symbols = kallsyms_finish(symbols);
		list->is_hidden = !symbols;
	}
	if (symbols)
		read_until(list, " _etext\n", symbols);
	list->code = kallsyms_finish(symbols);
	once_end(&list->code_once);
	return list->code;
}

struct kallsyms *running_whole(struct running_list *list)
{
	if (running_code(list) && once_begin(&list->whole_once)) {
		struct kallsyms *symbols = kallsyms_start(list->code);
		read_until(list, NULL, symbols);
		list->whole = kallsyms_finish(symbols);
		once_end(&list->whole_once);
	}
	return list->whole;
}

void running_free(struct running_list *list)
{
	if (list->is_open)
		close(list->fd);
	text_free(&list->unparsed);
	kallsyms_free(list->code);
	kallsyms_free(list->whole);
}
