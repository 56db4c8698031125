// Reads code objects, and makes frames of positions in them.
#include "runtime/python/python.h"

#define MAX_NAME_SIZE (16 * KIB) // This is for paths too.
#define MAX_LINE_TABLE_SIZE MIB
#define MAX_CACHE_SIZE (32 * MIB)

// A copy of one text of a code object.
struct text_copy {
	VEC(uint8_t);
	unsigned width;
};

static bool read_from(struct bytes bytes, uint64_t offset, void *to, size_t size)
{
	struct cursor c = cursor_at(bytes, offset, false);
	struct bytes found = take_bytes(&c, size);
	if (!c.failed && size)
		memcpy(to, found.at, size);
	return !c.failed;
}

// Reads what the sample has a copy of, or else the process. Once that has ended, the file still has
// the objects that are built into it.
static bool read_object(struct runtime_process *process, uint64_t address, void *to, size_t size)
{
	struct cursor c = cursor_over(((struct python *)process->state)->copies, false);
	while (c.left) {
		uint64_t start = take_u64(&c);
		struct bytes copy = take_bytes(&c, take_u64(&c));
		cursor_skip(&c, -copy.size % sizeof(uint64_t));
		if (read_from(copy, address - start, to, size))
			return true;
	}
	if (runtime_read(process, address, to, size))
		return true;
	struct binary *binary =
		process->module->kind == MODULE_FILE ? module_binary(process->module) : NULL;
	return binary &&
	       read_from(elf_bytes_at(binary_elf(binary), address - process->bias), 0, to, size);
}

// Fails unless the text is the one that was marked at the sample. The copy is what is checked, so
// it does not matter how the object changes meanwhile.
static bool copy_text(struct runtime_process *process, const struct python_code *code,
		      enum python_text text, struct text_copy *copy)
{
	const struct python_layout *layout = &((struct python *)process->state)->layout;
	uint64_t address;
	struct python_text_head head;
	if (!read_object(process, code->address + layout->at[PYTHON_CODE_NAME + text], &address,
			 sizeof address) ||
	    !read_object(process, address + PYTHON_TEXT_HEAD_OFFSET, &head, sizeof head))
		return false;
	struct python_text_extent extent = python_text_extent(&head, text, layout->minor);
	copy->count = 0;
	if (!extent.offset || (extent.width != 1 && extent.width != 2 && extent.width != 4) ||
	    extent.size > (text == PYTHON_TEXT_LINES ? MAX_LINE_TABLE_SIZE : MAX_NAME_SIZE) ||
	    !vec_reserve(copy, extent.size + 1) ||
	    !read_object(process, address + extent.offset, copy->at, extent.size))
		return false;
	copy->count = extent.size;
	copy->width = extent.width;
	struct python_text_tail tail = { 0 };
	size_t size = MIN(copy->count, sizeof tail);
	memcpy(&tail, copy->at + copy->count - size, size);
	uint32_t mark = code->marks[text];
	return mark == python_mark(address, code->first_line, python_digest(&tail, copy->count)) ||
	       mark == python_mark(address, code->first_line, 0);
}

static void add_character(struct text *text, uint32_t character)
{
	// Python keeps the bytes of a path that are no UTF-8 as surrogates from U+DC80 on.
	if (character < 0x80 || character >> 7 == 0xdc80 >> 7) {
		text_add_char(text, (char)character);
		return;
	}
	unsigned rest = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
	text_add_char(text, (char)(0xff80 >> rest | character >> 6 * rest));
	while (rest--)
		text_add_char(text, (char)(0x80 | (character >> 6 * rest & 0x3f)));
}

static void *keep(struct python_codes *codes, const void *bytes, size_t size)
{
	uint8_t *kept = arena_alloc(&codes->arena, size + 1);
	if (!kept)
		return NULL;
	codes->size += size;
	kept[size] = '\0';
	return memcpy(kept, bytes, size);
}

// Returns NULL if it is no text, or memory ran out.
static const char *keep_string(struct python_codes *codes, const struct text_copy *copy)
{
	CLEANUP(text_free) struct text text = { 0 };
	struct cursor c = cursor_over((struct bytes){ copy->at, copy->count }, false);
	while (c.left) {
		uint32_t character = take_uint(&c, copy->width);
		if (!character || character > 0x10ffff)
			return NULL;
		add_character(&text, character);
	}
	const char *string = text_string(&text);
	return string ? keep(codes, string, text.size) : NULL;
}

// Takes the address and the marks. A function whose table of lines is gone still has its name.
static bool read_code(struct runtime_process *process, struct python_code *code)
{
	struct python *python = process->state;
	AUTO_VEC struct text_copy copy = { 0 };
	if (!read_object(process, code->address + python->layout.at[PYTHON_CODE_FIRST_LINE],
			 &code->first_line, sizeof code->first_line) ||
	    !copy_text(process, code, PYTHON_TEXT_NAME, &copy) ||
	    !(code->name = keep_string(&python->codes, &copy)) ||
	    !copy_text(process, code, PYTHON_TEXT_FILE, &copy) ||
	    !(code->file = keep_string(&python->codes, &copy)))
		return false;
	if (copy_text(process, code, PYTHON_TEXT_LINES, &copy) &&
	    (code->lines.at = keep(&python->codes, copy.at, copy.count)))
		code->lines.size = copy.count;
	return true;
}

// Returns NONE if it cannot be read.
static uint32_t code_of(struct runtime_process *process, const struct python_frame *listed)
{
	struct python_codes *codes = &((struct python *)process->state)->codes;
	uint64_t hash = hash_mix(hash_pair(listed->marks[0], listed->marks[1]), listed->marks[2]);
	table_for_each_match(index, &codes->code_table, hash)
		if (codes->codes.at[index].address == listed->code &&
		    !memcmp(codes->codes.at[index].marks, listed->marks, sizeof listed->marks))
			return index;
	struct python_code code = { listed->code };
	memcpy(code.marks, listed->marks, sizeof code.marks);
	if (!read_code(process, &code))
		return NONE;
	codes->size += sizeof code;
	return table_push(&codes->code_table, hash, &codes->codes, code);
}

void python_learn_codes(struct runtime_process *process, const struct python_frame *listed,
			size_t count, struct bytes copies)
{
	struct python *python = process->state;
	if (python->codes.size > MAX_CACHE_SIZE)
		python_codes_free(&python->codes);
	python->copies = copies;
	for (size_t i = 0; copies.size && i < count; i++)
		code_of(process, &listed[i]);
	python->copies = (struct bytes){ 0 };
}

static uint32_t line_of(const struct python_layout *layout, const struct python_code *code,
			uint32_t position)
{
	int64_t offset = (int64_t)(int32_t)position * (layout->minor == 10 ? 2 : 1) -
			 layout->at[PYTHON_CODE_BYTECODE];
	if (offset < 0) // The frame has not started yet.
		return code->first_line;
	return code->lines.at ? python_line_at(layout->minor, code->lines, code->first_line, offset)
			      : 0;
}

// From 3.13, a class's __init__ returns to a frame of the interpreter's own, which Python hides.
static bool is_hidden(const struct python_code *code)
{
	return same_string(code->file, "__init__") && same_string(code->name, "__init__");
}

bool python_add_frame(struct runtime_process *process, const struct python_frame *listed,
		      struct frame_list *frames)
{
	struct python *python = process->state;
	struct python_codes *codes = &python->codes;
	struct python_place place = { code_of(process, listed), listed->position };
	if (place.code == NONE)
		return runtime_frame(process, PYTHON_UNNAMED_MODULE, NULL, 0, &place.frame) &&
		       vec_push(frames, place.frame);
	uint64_t hash = hash_pair(place.code, place.position);
	table_for_each_match(index, &codes->place_table, hash)
		if (codes->places.at[index].code == place.code &&
		    codes->places.at[index].position == place.position)
			return vec_push(frames, codes->places.at[index].frame);
	const struct python_code *code = &codes->codes.at[place.code];
	if (is_hidden(code))
		return true;
	struct source_frame function = { code->name, .file = code->file,
					 .line = line_of(&python->layout, code, place.position),
					 .definition.line = code->first_line };
	codes->size += sizeof place;
	return runtime_frame(process, code->file, &function, 1, &place.frame) &&
	       table_push(&codes->place_table, hash, &codes->places, place) != NONE &&
	       vec_push(frames, place.frame);
}

void python_codes_free(struct python_codes *codes)
{
	vec_free(&codes->codes);
	vec_free(&codes->places);
	table_free(&codes->code_table);
	table_free(&codes->place_table);
	arena_free(&codes->arena);
	*codes = (struct python_codes){ 0 };
}
