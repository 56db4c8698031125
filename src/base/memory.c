#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local int shortage;
static _Thread_local _Atomic int *shared_shortage;

void memory_note_failure(void)
{
	memory_note_if_shortage(ENOMEM);
}

int memory_note_if_shortage(int number)
{
	if (number != ENOMEM && number != EMFILE && number != ENFILE)
		return number;
	if (shared_shortage)
		*shared_shortage = number;
	return shortage = number;
}

void memory_share_failures(_Atomic int *shared)
{
	shared_shortage = shared;
}

int memory_failure(void)
{
	return shortage;
}

int memory_take_failure(void)
{
	int number = shortage;
	shortage = 0;
	return number;
}

static void *noted(void *block)
{
	if (!block)
		memory_note_failure();
	return block;
}

void *memory_alloc(size_t size)
{
	return noted(malloc(MAX(size, 1)));
}

void *memory_array(size_t count, size_t item_size)
{
	return noted(calloc(MAX(count, 1), item_size));
}

void *memory_resize(void *block, size_t count, size_t item_size)
{
	return noted(reallocarray(block, MAX(count, 1), item_size));
}

char *memory_copy_string(const char *string)
{
	return noted(strdup(string));
}

char *memory_format(const char *format, ...)
{
	char *string;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&string, format, arguments);
	va_end(arguments);
	return noted(length < 0 ? NULL : string);
}
