// addr2line's layout. Programs parse it, so it is kept to the letter.
#include <errno.h>
#include <unistd.h>

#include "cli/command/symbolize/symbolize.h"

void flush_printer(struct printer *printer)
{
	for (size_t done = 0; done < printer->size && !printer->failure;) {
		ssize_t written =
			write(STDOUT_FILENO, printer->buffer + done, printer->size - done);
		if (written >= 0)
			done += written;
		else if (errno != EINTR)
			printer->failure = errno;
	}
	printer->size = 0;
}

// `size` is at most PRINTER_SIZE.
static inline void put_sized(struct printer *printer, const char *text, size_t size)
{
	if (size > PRINTER_SIZE - printer->size)
		flush_printer(printer);
	memcpy(printer->buffer + printer->size, text, size);
	printer->size += size;
}

static inline void put(struct printer *printer, const char *text)
{
	put_sized(printer, text, strlen(text));
}

// A control character in a name could fake a line of the answer, or steer the terminal. Most of the
// output passes through here, so it goes by whole blocks, which the compiler can vectorise.
static void put_untrusted(struct printer *printer, const char *text)
{
	for (size_t left = strlen(text), size; left; left -= size, text += size) {
		size = left < PRINTER_SIZE ? left : PRINTER_SIZE;
		put_sized(printer, text, size);
		char *end = printer->buffer + printer->size;
		for (char *block = end - size; block < end; block += PRINTER_BLOCK)
			for (int i = 0; i < PRINTER_BLOCK; i++)
				block[i] = (unsigned char)block[i] < ' ' || block[i] == '\x7f'
						   ? '?'
						   : block[i];
	}
}

static inline void put_number(struct printer *printer, uint64_t value, unsigned base,
			      int least_digits)
{
	char digits[20];
	size_t first = sizeof digits;
	for (; value || least_digits > 0; value /= base, least_digits--)
		digits[--first] = "0123456789abcdef"[value % base];
	put_sized(printer, digits + first, sizeof digits - first);
}

static void put_line(struct printer *printer, const struct unspool_source_frame *frame)
{
	const char *file = frame->file && *frame->file ? frame->file : "??";
	const char *slash = printer->strips_folders ? strrchr(file, '/') : NULL;
	put_untrusted(printer, slash ? slash + 1 : file);
	// perf takes a line of 0 for the end of the answer.
	put(printer, frame->line ? ":" : ":?");
	put_number(printer, frame->line, 10, 0);
	if (frame->line && frame->discriminator) {
		put(printer, " (discriminator ");
		put_number(printer, frame->discriminator, 10, 1);
		put(printer, ")");
	}
	put(printer, "\n");
}

static void put_frames(struct printer *printer, const struct unspool_place *place)
{
	for (size_t i = 0; i < (printer->shows_inlines ? place->frame_count : 1); i++) {
		const struct unspool_source_frame *frame = place->frames[i];
		if (i && printer->is_pretty)
			put(printer, " (inlined by) ");
		if (printer->shows_functions) {
			put_untrusted(printer, frame->name && *frame->name ? frame->name : "??");
			put(printer, printer->is_pretty ? " at " : "\n");
		}
		put_line(printer, frame);
	}
}

int print_place(void *context, const struct unspool_place *place)
{
	struct printer *printer = context;
	const struct question *question = &printer->questions[place->index];
	if (printer->shows_addresses) {
		put(printer, "0x");
		put_number(printer, question->address, 16, printer->address_digits);
		put(printer, printer->is_pretty ? ": " : "\n");
	}
	if (question->is_valid && place->frame_count) {
		put_frames(printer, place);
	} else {
		if (printer->shows_functions)
			put(printer, printer->is_pretty ? "?? " : "??\n");
		put(printer, "??:0\n");
	}
	return printer->failure;
}
