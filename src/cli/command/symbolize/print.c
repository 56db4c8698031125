// addr2line's layout. Programs parse it, so it is kept to the letter.
#include <endian.h>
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

// Where the next `size` bytes go, which is at most PRINTER_SIZE.
static inline char *make_room(struct printer *printer, size_t size)
{
	if (size > PRINTER_SIZE - printer->size)
		flush_printer(printer);
	printer->size += size;
	return printer->buffer + printer->size - size;
}

#define PUT(printer, literal) \
	memcpy(make_room(printer, sizeof(literal) - 1), literal, sizeof(literal) - 1)

// A control character in a name could fake a line of the answer, or steer the terminal. This goes
// by whole blocks, which the compiler can vectorise.
static void make_printable(char *text, size_t size)
{
	for (char *block = text; block < text + size; block += PRINTER_BLOCK) {
		for (int i = 0; i < PRINTER_BLOCK; i++) {
			unsigned char byte = block[i];
			block[i] = (char)(byte < ' ' || byte == 0x7f ? '?' : byte);
		}
	}
}

static void put_text(struct printer *printer, const char *text, size_t left)
{
	for (size_t size; (size = left < PRINTER_SIZE ? left : PRINTER_SIZE);
	     left -= size, text += size)
		make_printable(memcpy(make_room(printer, size), text, size), size);
}

static void put_new_name(struct printer *printer, const char *name, struct printed_name *slot)
{
	const char *shown = name && *name ? name : "??";
	size_t size = strlen(shown);
	put_text(printer, shown, size);
	if (size > sizeof slot->text)
		return;
	*slot = (struct printed_name){ name, printer->batch, size };
	memcpy(slot->text, printer->buffer + printer->size - size, size);
}

static inline struct printed_name *slot_of(struct printer *printer, const char *name)
{
	uint64_t hash = (uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15);
	return &printer->names[hash >> (64 - PRINTED_NAME_BITS)];
}

// The same names come again and again. A copy of a fixed size has no branch to guess wrongly.
static inline void put_name(struct printer *printer, const char *name)
{
	struct printed_name *slot = slot_of(printer, name);
	if (slot->name == name && slot->batch == printer->batch)
		memcpy(make_room(printer, slot->size), slot->text, sizeof slot->text);
	else
		put_new_name(printer, name, slot);
}

static inline void put_decimal(struct printer *printer, uint32_t value)
{
	size_t size = 1 + (value > 9) + (value > 99) + (value > 999);
	for (uint32_t rest = value / 10000; rest; rest /= 10)
		size++;
	char *digits = make_room(printer, size);
	// A loop that ended with the digits would end where no processor could guess. Past the
	// first digit, this only writes that one again.
	for (size_t left = size > 4 ? size : 4; left; left--) {
		size -= size > 0;
		digits[size] = (char)('0' + value % 10);
		value = size ? value / 10 : value;
	}
}

static inline void put_hex_word(struct printer *printer, uint32_t value)
{
	// The digits are spread out to a byte each, and then all become characters at once.
	uint64_t ones = UINT64_MAX / 0xff, digits = value;
	digits = (digits | digits << 16) & 0x0000ffff0000ffff;
	digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
	digits = (digits | digits << 4) & 0xf * ones;
	uint64_t letters = (digits + 6 * ones) >> 4 & ones;
	digits = htobe64(digits + '0' * ones + ('a' - '0' - 10) * letters);
	memcpy(make_room(printer, sizeof digits), &digits, sizeof digits);
}

static void put_address(struct printer *printer, uint64_t address)
{
	PUT(printer, "0x");
	if (printer->address_digits > 8) {
		put_hex_word(printer, address >> 32);
	} else if (address >> 32) {
		char high[9];
		put_text(printer, high,
			 snprintf(high, sizeof high, "%x", (uint32_t)(address >> 32)));
	}
	put_hex_word(printer, address);
}

// On one line, `pretty` stands in for the line's end.
#define PUT_SEPARATOR(printer, pretty) \
	((printer)->is_pretty ? PUT(printer, pretty) : PUT(printer, "\n"))

static void put_line(struct printer *printer, const struct unspool_source_frame *frame)
{
	const char *slash =
		printer->strips_folders && frame->file ? strrchr(frame->file, '/') : NULL;
	put_name(printer, slash ? slash + 1 : frame->file);
	PUT(printer, ":");
	// perf takes a line of 0 for the end of the answer.
	if (frame->line)
		put_decimal(printer, frame->line);
	else
		PUT(printer, "?");
	if (frame->line && frame->discriminator) {
		PUT(printer, " (discriminator ");
		put_decimal(printer, frame->discriminator);
		PUT(printer, ")");
	}
	PUT(printer, "\n");
}

static void put_frames(struct printer *printer, const struct unspool_place *place)
{
	for (size_t i = 0; i < (printer->shows_inlines ? place->frame_count : 1); i++) {
		const struct unspool_source_frame *frame = place->frames[i];
		if (i && printer->is_pretty)
			PUT(printer, " (inlined by) ");
		if (printer->shows_functions) {
			put_name(printer, frame->name);
			PUT_SEPARATOR(printer, " at ");
		}
		put_line(printer, frame);
	}
}

int print_place(void *context, const struct unspool_place *place)
{
	struct printer *printer = context;
	const struct question *question = &printer->questions[place->index];
	for (size_t i = 0; i < place->frame_count; i++) {
		__builtin_prefetch(slot_of(printer, place->frames[i]->name));
		__builtin_prefetch(slot_of(printer, place->frames[i]->file));
	}
	if (printer->shows_addresses) {
		put_address(printer, question->address);
		PUT_SEPARATOR(printer, ": ");
	}
	if (question->is_valid && place->frame_count) {
		put_frames(printer, place);
	} else {
		if (printer->shows_functions) {
			PUT(printer, "??");
			PUT_SEPARATOR(printer, " ");
		}
		PUT(printer, "??:0\n");
	}
	return printer->failure;
}
