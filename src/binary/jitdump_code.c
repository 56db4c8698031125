// What a jitdump tells of one piece of code: its lines, and its bytes and unwind rules.
#include "base/sorted.h"
#include "base/text.h"
#include "binary/jitdump.h"

#define RECORD_HEADER_SIZE 16
#define SHORTEST_LINE_ENTRY 17
#define SAME_FILE_AS_BEFORE "\xff"
// V8 adds this to the address of each line, for where `perf inject` once put the code in its files.
#define V8_LINE_SHIFT 0x40

struct jit_line {
	uint64_t start; // from that of the code
	const char *file;
	uint32_t line, discriminator;
};

struct jit_lines {
	size_t count;
	struct jit_line at[];
};

// The parser has seen to it that all of the record is there.
static struct cursor body_at(const struct jitdump *dump, uint64_t position)
{
	struct cursor c = cursor_at(dump->file, position + sizeof(uint32_t), dump->swap);
	uint32_t size = take_u32(&c);
	cursor_skip(&c, 8); // time
	return take_cursor(&c, (uint64_t)size - RECORD_HEADER_SIZE);
}

static struct jit_lines *parse_lines(const struct jitdump *dump, const struct jit_code *code)
{
	struct cursor c = body_at(dump, code->lines_at);
	uint64_t start = take_u64(&c) + (dump->is_from_v8 ? V8_LINE_SHIFT : 0),
		 count = take_u64(&c);
	count = MIN(count, c.left / SHORTEST_LINE_ENTRY);
	struct jit_lines *lines = memory_array(1, sizeof *lines + count * sizeof lines->at[0]);
	for (const char *file = NULL; lines && lines->count < count;) {
		struct jit_line line = { .start = take_u64(&c) - start };
		line.line = take_u32(&c);
		line.discriminator = take_u32(&c);
		const char *name = take_string(&c);
		if (c.failed)
			break;
		line.file = file = same_string(name, SAME_FILE_AS_BEFORE) ? file : name;
		lines->at[lines->count++] = line;
	}
	if (lines && !sort_by_key(lines->at, lines->count, sizeof lines->at[0]))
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
	if (!count)
		return false;
	const struct jit_line *line = &lines->at[count - 1];
	// V8 keeps the column where the discriminator belongs.
	*frame = (struct source_frame){ .file = line->file, .line = line->line };
	*(dump->is_from_v8 ? &frame->column : &frame->discriminator) = line->discriminator;
	return true;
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

static bool is_32_bit(uint32_t machine)
{
	return machine == EM_386 || machine == EM_ARM || machine == EM_PPC;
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
	*elf = (struct elf){
		.path = memory_copy_string(""),
		.bytes = dump->file,
		.arch = arch_from_elf(dump->machine, !is_32_bit(dump->machine)),
		.type = ET_DYN,
		.word_size = is_32_bit(dump->machine) ? 4 : 8,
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
