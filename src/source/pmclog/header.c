// What comes before the records: the header of `pmc record`, if any, and INITIALIZE.
#include <inttypes.h>

#include "source/pmclog/reader.h"

#define FILE_MAGIC 0x504d434c
#define NAME_SIZE 64
#define OLD_INITIALIZE 2
#define MIN_INITIALIZE_SIZE 20
#define I386_INITIALIZE_SIZE 104
#define CPUID_LEAF_SIZE 16

enum {
	INFO_DONE,
	INFO_SYSTEM,
	INFO_COUNTER,
	INFO_CPUID,
};

static bool is_initialize(uint32_t word)
{
	uint32_t type = word >> 16 & 0xff, size = word & 0xffff;
	return word >> 24 == RECORD_MAGIC &&
	       (type == OLD_INITIALIZE || type == PMCLOG_INITIALIZE) &&
	       size >= MIN_INITIALIZE_SIZE && size < KIB && size % 4 == 0;
}

static bool starts_log(struct bytes head, bool swap)
{
	struct cursor c = cursor_over(head, swap);
	uint32_t word = take_u32(&c);
	return word == FILE_MAGIC || is_initialize(word);
}

bool pmclog_recognises(struct bytes head)
{
	return starts_log(head, false) || starts_log(head, true);
}

static const char *take_name(struct input *input, struct cursor *c, size_t size)
{
	return input_keep_string(input, take_text_field(c, MIN(size, c->left)));
}

static void read_system(struct pmclog_reader *reader, struct cursor c)
{
	struct input *input = reader->input;
	input_add_fact(input, "cpu", take_name(input, &c, NAME_SIZE));
	const char *release = take_name(input, &c, NAME_SIZE),
		   *id = take_name(input, &c, NAME_SIZE);
	input->origin.kernel_release = *release ? release : NULL;
	input_add_fact(input, "kernel_build_id", id);
	reader->kernel_identity.build_id =
		build_id_from_hex((struct bytes){ (const uint8_t *)id, strlen(id) });
}

static void read_request(struct pmclog_reader *reader, struct cursor c, struct text *list)
{
	struct pmclog_request request = { .rate = take_u64(&c) };
	request.name = take_name(reader->input, &c, c.left);
	if (*request.name && vec_push(&reader->requests, request))
		text_format(list, "%s%s every %" PRIu64, list->size ? ", " : "", request.name,
			    request.rate);
}

struct cpuid_leaf {
	uint32_t eax, ebx, ecx, edx;
};

// Leaves come in runs, and the first of each says which is its last. Zeros if there is none.
static struct cpuid_leaf find_leaf(struct cursor leaves, uint32_t number)
{
	while (leaves.left >= CPUID_LEAF_SIZE) {
		struct cursor first = leaves;
		uint32_t last = take_u32(&first);
		size_t size = MIN(((last & 0xffff) + 1) * (size_t)CPUID_LEAF_SIZE, leaves.left);
		struct cursor run = take_cursor(&leaves, size);
		if (last >> 16 != number >> 16)
			continue;
		struct cpuid_leaf leaf;
		cursor_skip(&run, (number & 0xffff) * (size_t)CPUID_LEAF_SIZE);
		leaf.eax = take_u32(&run);
		leaf.ebx = take_u32(&run);
		leaf.ecx = take_u32(&run);
		leaf.edx = take_u32(&run);
		return leaf;
	}
	return (struct cpuid_leaf){ 0 };
}

// Adds the letters that three registers spell.
static void add_letters(struct text *text, uint32_t first, uint32_t second, uint32_t third)
{
	const uint32_t words[] = { first, second, third };
	for (size_t i = 0; i < sizeof words; i++)
		if ((uint8_t)(words[i / 4] >> i % 4 * 8))
			text_add_char(text, (char)(words[i / 4] >> i % 4 * 8));
}

static void read_cpuid(struct input *input, struct cursor leaves)
{
	CLEANUP(text_free) struct text text = { 0 };
	struct cpuid_leaf vendor = find_leaf(leaves, 0), host = find_leaf(leaves, 0x40000000);
	uint32_t signature = find_leaf(leaves, 1).eax, family = signature >> 8 & 0xf;
	uint32_t model = (signature >> 4 & 0xf) | (family >= 6 ? signature >> 12 & 0xf0 : 0);
	family += family == 0xf ? signature >> 20 & 0xff : 0;
	add_letters(&text, vendor.ebx, vendor.edx, vendor.ecx);
	if (text.size && signature)
		text_format(&text, "-%" PRIu32 "-%02" PRIX32 "-%" PRIX32, family, model,
			    signature & 0xf);
	input_add_fact(input, "cpuid", text_string(&text));
	text.size = 0;
	add_letters(&text, host.ebx, host.ecx, host.edx);
	input_add_fact(input, "hypervisor", text_string(&text));
	text.size = 0;
	text_add_decimal(&text, leaves.left / CPUID_LEAF_SIZE);
	input_add_fact(input, "cpuid_leaves", text_string(&text));
}

static struct unspool_error *read_file_header(struct pmclog_reader *reader, struct cursor *c)
{
	static const enum arch arches[] = { ARCH_UNKNOWN, ARCH_X86_64,	ARCH_AARCH64,
					    ARCH_PPC64,	  ARCH_RISCV64, ARCH_ARM };
	struct input *input = reader->input;
	CLEANUP(text_free) struct text requests = { 0 };
	unsigned version = take_u16(c), arch = take_u16(c);
	if (version)
		return input_error(input, 4,
				   "a `pmc record` file of version %u; only version 0 is known",
				   version);
	input->origin.arch = arch < ARRAY_SIZE(arches) ? arches[arch] : ARCH_UNKNOWN;
	if (input->origin.arch != ARCH_UNKNOWN)
		reader->width = input->origin.arch == ARCH_ARM ? 4 : 8;
	input_add_fact(input, "recorder", "pmc record");
	for (;;) {
		uint64_t offset = c->at - reader->file.at;
		uint8_t type = take_u8(c);
		cursor_skip(c, 1);
		uint16_t size = take_u16(c);
		cursor_skip(c, 4);
		struct cursor payload = take_cursor(c, type == INFO_DONE ? 0 : size);
		if (c->failed)
			return input_error(input, offset, "the file ends inside its header");
		if (type == INFO_DONE)
			break;
		if (type == INFO_SYSTEM)
			read_system(reader, payload);
		else if (type == INFO_COUNTER)
			read_request(reader, payload, &requests);
		else if (type == INFO_CPUID)
			read_cpuid(input, payload);
	}
	input_add_fact(input, "requested_events", text_string(&requests));
	return NULL;
}

static struct unspool_error *read_version(struct pmclog_reader *reader, uint64_t offset)
{
	struct input *input = reader->input;
	struct cursor c = cursor_at(reader->file, offset, reader->swap);
	uint32_t word = take_u32(&c);
	cursor_skip(&c, OLD_HEADER_SIZE - sizeof word);
	uint32_t after_old_header = take_u32(&c), after_header = take_u32(&c);
	if (c.failed)
		return input_error(input, offset, "the file ends before the log's version");
	if (!is_initialize(word))
		return input_error(input, offset, "no hwpmc log follows the file's header");
	// After the short header's version comes the CPU type, which is a small number.
	bool is_old = (word >> 16 & 0xff) == OLD_INITIALIZE || !(after_header >> 24);
	uint32_t version = is_old ? after_old_header : after_header;
	char text[32];
	snprintf(text, sizeof text, "%u.%u.%u", version >> 24, version >> 16 & 0xff,
		 version & 0xffff);
	reader->abi = version >> 24;
	if (is_old ? reader->abi != 3 : reader->abi != 9 && reader->abi != 10)
		return input_error(input, offset,
				   "a hwpmc log of version %s (0x%08" PRIx32
				   "); only versions 3, 9 and 10 are known",
				   text, version);
	input_add_fact(input, "log_version", text);
	return NULL;
}

static bool is_x86(uint32_t cpu_type)
{
	return cpu_type < 0x200;
}

static bool is_armv7(uint32_t cpu_type)
{
	return cpu_type >> 8 == 5;
}

static void read_clock(struct pmclog_reader *reader, const struct pmclog_record *record,
		       struct cursor *c)
{
	bool is_i386 = record->size == I386_INITIALIZE_SIZE;
	uint64_t frequency = take_word_pair(c), seconds = is_i386 ? take_u32(c) : take_u64(c);
	struct cursor fraction = take_cursor(c, is_i386 ? 4 : 8);
	uint64_t nanoseconds =
		is_armv7(reader->cpu_type) || is_i386 ? take_u32(&fraction) : take_u64(&fraction);
	const char *cpuid = take_name(reader->input, c, NAME_SIZE);
	input_add_fact(reader->input, "cpuid", cpuid);
	input_add_date(reader->input, seconds);
	if (!reader->width && is_x86(reader->cpu_type))
		reader->width = is_i386 ? 4 : 8;
	// Only x86 says how fast its counter runs; elsewhere samples have an order but no time.
	unsigned __int128 scale =
		frequency ? (((unsigned __int128)NS_PER_SECOND << 48) + frequency - 1) / frequency
			  : 0;
	if (!scale || scale > INT64_MAX)
		return;
	reader->time_scale = scale;
	reader->start_stamp = record->stamp;
	reader->start_time = seconds * NS_PER_SECOND + nanoseconds % NS_PER_SECOND;
}

struct unspool_error *pmclog_read_header(struct pmclog_reader *reader, uint64_t *offset)
{
	struct input *input = reader->input;
	reader->swap = !starts_log(reader->file, false);
	input->origin.big_endian = reader->swap != HOST_IS_BIG_ENDIAN;
	input->origin.is_freebsd = true;
	input->origin.recorder = RECORDER_HWPMC;
	struct cursor c = cursor_over(reader->file, reader->swap);
	*offset = 0;
	if (take_u32(&c) == FILE_MAGIC) {
		TRY(read_file_header(reader, &c));
		*offset = c.at - reader->file.at;
	}
	TRY(read_version(reader, *offset));
	struct pmclog_record record = pmclog_record_at(reader, *offset);
	if (!record.size)
		return input_error(input, *offset, "the file ends inside the log's first record");
	*offset += record.size;
	c = cursor_at(record.body, sizeof(uint32_t), reader->swap); // after the version
	reader->cpu_type = take_u32(&c);
	if (!reader->width && (is_armv7(reader->cpu_type) || record.size == I386_INITIALIZE_SIZE))
		reader->width = 4;
	if (reader->abi == 3)
		input_add_date(input, record.stamp);
	else
		read_clock(reader, &record, &c);
	return NULL;
}

static bool starts_with_text(struct cursor c)
{
	for (int i = 0; i < 4; i++) {
		uint8_t letter = take_u8(&c);
		if (letter < ' ' || letter > '~')
			return false;
	}
	return true;
}

void pmclog_guess_width(struct pmclog_reader *reader, const struct pmclog_record *record)
{
	if (reader->width)
		return;
	// How many words come before the path if an address is one word.
	unsigned words =
		record->type == PMCLOG_MAP_IN ? 2 + (reader->abi != 3) : 3 + (reader->abi == 10);
	struct cursor c = cursor_at(record->body, words * sizeof(uint32_t), reader->swap);
	reader->width = starts_with_text(c) ? 4 : 8;
}

void pmclog_settle_origin(struct pmclog_reader *reader)
{
	struct origin *origin = &reader->input->origin;
	reader->width = reader->width ? reader->width : 8;
	if (origin->arch != ARCH_UNKNOWN)
		return;
	if (is_x86(reader->cpu_type))
		origin->arch = reader->width == 8 ? ARCH_X86_64 : ARCH_I386;
	else if (reader->cpu_type >> 8 == 3)
		origin->arch = reader->width == 8 ? ARCH_PPC64 : ARCH_PPC;
	else if (is_armv7(reader->cpu_type))
		origin->arch = ARCH_ARM;
	else if (reader->cpu_type >> 8 == 6)
		origin->arch = ARCH_AARCH64;
}
