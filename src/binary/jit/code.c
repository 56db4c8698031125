// What a jitdump tells of one piece of code: its lines, and its bytes and unwind rules.
#include "base/sorted.h"
#include "base/text.h"
#include "binary/jit/dump.h"

#define RECORD_HEADER_SIZE 16
#define SHORTEST_LINE_ENTRY 17
#define SAME_FILE_AS_BEFORE "\xff"
#define V8_GARBLED_BYTES 16

struct jit_line {
	uint64_t start; // from that of the code
	const char *file;
	uint32_t line, discriminator;
};

struct jit_lines {
	size_t count;
	struct jit_line at[]; // and then room for a name
};

// The parser has seen to it that all of the record is there.
static struct cursor body_at(const struct jitdump *dump, uint64_t position)
{
	struct cursor c = cursor_at(dump->file, position + sizeof(uint32_t), dump->swap);
	uint32_t size = take_u32(&c);
	cursor_skip(&c, 8); // time
	return take_cursor(&c, (uint64_t)size - RECORD_HEADER_SIZE);
}

// The V8 of Node.js 18 and 20 writes a file's name after freeing it. The length is right, but the
// allocator has put its own pointers, NULs and all, in the first bytes. So the name ends at the NUL
// that another entry follows, or the record's padding.
static struct bytes take_v8_file_name(struct cursor *c, uint64_t start, uint64_t size, bool is_last)
{
	struct bytes name = cursor_rest(c);
	for (bool has_ended = false; !has_ended && !c->failed;) {
		take_string(c);
		struct cursor next = *c;
		has_ended = is_last ? c->left < 8 : take_u64(&next) - start <= size;
	}
	name.size -= c->failed ? name.size : c->left + 1;
	return name;
}

static bool is_garbled(struct bytes name)
{
	for (size_t i = 0; i < name.size; i++)
		if (name.at[i] < ' ')
			return true;
	return false;
}

// `script` is the function's name up to the end of its file's, which tells what is lost unless the
// line was inlined from elsewhere.
static const char *mend_file_name(struct bytes name, const char *script)
{
	size_t length = strlen(script), lost = MIN(name.size, V8_GARBLED_BYTES);
	if (!is_garbled(name))
		return (const char *)name.at;
	const char *tail = name.size < length ? script + length - name.size : NULL;
	return tail && tail[-1] == ' ' && memcmp(tail + lost, name.at + lost, name.size - lost) == 0
		       ? tail
		       : NULL;
}

// "JS:*f /a/b.js:2:14" without its line and column. Node.js 18 gives no column.
static void copy_script(char *script, const char *name, size_t length)
{
	memcpy(script, name, length + 1);
	for (int i = 0; i < 2; i++) {
		char *colon = strrchr(script, ':');
		if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
			*colon = '\0';
	}
}

static bool is_32_bit(uint32_t machine)
{
	return machine == EM_386 || machine == EM_ARM || machine == EM_PPC;
}

// V8 adds the size of an ELF header to the address of each line, since `perf inject` once put the
// code right behind that in its files.
static uint64_t line_shift_of(const struct jitdump *dump)
{
	if (!dump->is_from_v8)
		return 0;
	return is_32_bit(dump->machine) ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr);
}

static struct jit_lines *parse_lines(const struct jitdump *dump, const struct jit_code *code)
{
	struct cursor c = body_at(dump, code->lines_at);
	uint64_t start = take_u64(&c) + line_shift_of(dump), count = take_u64(&c);
	count = MIN(count, c.left / SHORTEST_LINE_ENTRY);
	size_t name_length = strlen(jitdump_name_of(dump, code));
	struct jit_lines *lines =
		memory_array(1, sizeof *lines + count * sizeof lines->at[0] + name_length + 1);
	if (!lines)
		return NULL;
	char *script = (char *)&lines->at[count];
	copy_script(script, jitdump_name_of(dump, code), name_length);
	for (const char *file = NULL; lines->count < count;) {
		struct jit_line line = { .start = take_u64(&c) - start };
		line.line = take_u32(&c);
		line.discriminator = take_u32(&c);
		bool is_last = lines->count + 1 == count;
		const char *name =
			dump->is_from_v8
				? mend_file_name(take_v8_file_name(&c, start, code->size, is_last),
						 script)
				: take_string(&c);
		if (c.failed)
			break;
		line.file = file = same_string(name, SAME_FILE_AS_BEFORE) ? file : name;
		lines->at[lines->count++] = line;
	}
	if (!sort_by_key(lines->at, lines->count, sizeof lines->at[0]))
		lines->count = 0;
	return lines;
}

bool jitdump_line_at(const struct jitdump *dump, struct jit_code *code, uint64_t offset,
		     struct source_frame *frame)
{
	struct jit_lines *lines = code->lines;
	if (!lines && code->lines_at) {
		struct jit_lines *mine = parse_lines(dump, code);
		if (atomic_compare_exchange_strong(&code->lines, &lines, mine))
			lines = mine;
		else
			free(mine);
	}
	size_t count = lines ? count_up_to(lines->at, lines->count, sizeof lines->at[0],
					   offset - code->offset)
			     : 0;
	if (!count || !lines->at[count - 1].file)
		return false;
	const struct jit_line *line = &lines->at[count - 1];
	// V8 keeps the column where the discriminator belongs.
	*frame = (struct source_frame){ .file = line->file, .line = line->line };
	*(dump->is_from_v8 ? &frame->column : &frame->discriminator) = line->discriminator;
	return true;
}

// These are V8's built-in code, and CPython's trampolines.
bool jitdump_is_permanent(const struct jitdump *dump, const struct jit_code *code)
{
	const char *name = jitdump_name_of(dump, code);
	return dump->is_from_v8
		       ? starts_with(name, "Builtin:") || starts_with(name, "BytecodeHandler:")
		       : starts_with(name, "py::");
}

// The .eh_frame, without the header that follows it.
static struct bytes rules_of(const struct jitdump *dump, const struct jit_code *code)
{
	if (!code->rules_at)
		return (struct bytes){ 0 };
	struct cursor c = body_at(dump, code->rules_at);
	uint64_t size = take_u64(&c), header_size = take_u64(&c);
	cursor_skip(&c, 8); // how much of it the process had in memory
	return take_bytes(&c, size - header_size);
}

static bool add_section(struct elf *elf, const char *name, uint64_t flags, uint64_t address,
			struct bytes bytes)
{
	struct elf_section section = {
		.name = name,
		.type = SHT_PROGBITS,
		.flags = SHF_ALLOC | flags,
		.address = address,
		.offset = bytes.size ? bytes.at - elf->bytes.at : 0,
		.size = bytes.size,
	};
	return vec_push(&elf->sections, section);
}

// The rules count their addresses as if they followed the code in memory.
static struct binary *make_binary(const struct jitdump *dump, const struct jit_code *code)
{
	struct elf *elf = NEW(struct elf);
	if (!elf)
		return NULL;
	enum arch arch = dump->machine ? arch_from_elf(dump->machine, !is_32_bit(dump->machine))
				       : dump->recorded_arch;
	*elf = (struct elf){
		.path = memory_copy_string(""),
		.bytes = dump->file,
		.arch = arch,
		.type = ET_DYN,
		.word_size =
			is_32_bit(dump->machine) || arch == ARCH_I386 || arch == ARCH_ARM ? 4 : 8,
		.swap = dump->swap,
	};
	struct elf_segment segment = { PT_LOAD,	     PF_R | PF_X, code->bytes_at,
				       code->offset, code->size,  code->size };
	if (elf->path && vec_push(&elf->segments, segment) &&
	    add_section(elf, ".text", SHF_EXECINSTR, code->offset,
			bytes_slice(dump->file, code->bytes_at, code->size)) &&
	    add_section(elf, ".eh_frame", 0, code->offset + align_up(code->size, 8),
			rules_of(dump, code)))
		return binary_new(elf, "", NULL);
	elf_close(elf);
	return NULL;
}

struct binary *jitdump_binary_of(const struct jitdump *dump, struct jit_code *code)
{
	struct binary *binary = code->binary;
	if (binary || !code->bytes_at)
		return binary;
	struct binary *mine = make_binary(dump, code);
	if (atomic_compare_exchange_strong(&code->binary, &binary, mine))
		return mine;
	binary_free(mine);
	return binary;
}
