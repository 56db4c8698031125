#include "binary/kallsyms/running.h"

#include <errno.h>
#include <unistd.h>

#include "binary/kallsyms/table.h"

// Room for as many symbols as a distribution's kernel has spares copying them as they come.
#define USUAL_SYMBOLS 160000
#define USUAL_NAME_SIZE 28

static bool read_more(struct running_list *list)
{
	ssize_t size;
	memmove(list->buffer, list->buffer + list->start, list->end -= list->start);
	list->start = 0;
	do
		size = read(list->fd, list->buffer + list->end, sizeof list->buffer - list->end);
	while (size < 0 && errno == EINTR);
	list->end += MAX(size, 0);
	return size > 0;
}

// Adds the lines up to the first that has `ending`; all of them if that is "".
static void read_until(struct running_list *list, const char *ending, struct kallsyms *symbols)
{
	struct bytes last = { (const uint8_t *)ending, strlen(ending) };
	bool is_found;
	do {
		struct bytes text = { list->buffer + list->start, list->end - list->start };
		is_found = kallsyms_add_running_lines(symbols, &text, last);
		list->start = list->end - text.size;
	} while (!is_found && read_more(list));
}

struct kallsyms *running_code(struct running_list *list)
{
	if (!once_begin(&list->code_once))
		return list->code;
	list->is_open = file_open_regular("/proc/kallsyms", &list->fd) == 0;
	struct kallsyms *symbols = list->is_open ? kallsyms_start(NULL) : NULL;
	if (symbols) {
		read_until(list, " _stext", symbols);
		symbols = kallsyms_finish(symbols);
		list->is_hidden = !symbols;
	}
	if (symbols && vec_reserve(&symbols->entries, USUAL_SYMBOLS) &&
	    text_reserve(&symbols->names, USUAL_SYMBOLS * USUAL_NAME_SIZE))
		read_until(list, " _etext", symbols);
	list->code = kallsyms_finish(symbols);
	once_end(&list->code_once);
	return list->code;
}

struct kallsyms *running_whole(struct running_list *list)
{
	if (running_code(list) && once_begin(&list->whole_once)) {
		struct kallsyms *symbols = kallsyms_start(list->code);
		if (symbols)
			read_until(list, "", symbols);
		list->whole = kallsyms_finish(symbols);
		once_end(&list->whole_once);
	}
	return list->whole;
}

void running_free(struct running_list *list)
{
	if (list->is_open)
		close(list->fd);
	kallsyms_free(list->code);
	kallsyms_free(list->whole);
}
