#include "binary/cpython.h"

#include "binary/elf/symbols.h"

#define FIRST_DESCRIBED_MINOR 13
#define RELEASE_CANDIDATE 0xc // The structs may change until then.

// _Py_DebugOffsets starts with a cookie, which the file may lack, and then these.
#define VERSION_OFFSET 8
#define FREE_THREADED_OFFSET 16

// A type gives the size of its objects here. That of `bytes` tells whether their header is longer
// than usual, as in free-threaded builds and those that trace references.
#define BASIC_SIZE_OFFSET 32
#define BASIC_SIZE_OF_BYTES 33

// The columns are `enum python_field`. The numbers are from each version's headers, for any 64-bit
// CPU. From 3.13 they are places in _Py_DebugOffsets, which holds the offsets themselves.
// clang-format off
static const uint16_t fields[][PYTHON_FIELD_COUNT] = {
	//	 interpreter   thread		frame		    code
	[9]  = { 32,  0,  8,   8, 176,  24,   24,  32, 104,   0,   40, 112, 104, 120,   0 },
	[10] = { 32,  0,  8,   8, 176,  24,   24,  32,  96,   0,   40, 112, 104, 120,   0 },
	[11] = { 40,  0, 16,   8, 152,  56,   48,  32,  56,  68,   72, 128, 112, 136, 184 },
	[12] = { 40,  0, 72,   8, 136,  56,    8,   0,  56,  70,   68, 128, 112, 136, 192 },
	[13] = { 40, 64, 72, 168, 192, 184,  232, 240, 248, 264,  312, 296, 280, 304, 344 },
	[14] = { 40, 64, 72, 192, 216, 208,  256, 264, 272, 288,  352, 336, 320, 344, 384 },
	[15] = { 40, 64, 72, 192, 240, 208,  320, 328, 336, 352,  416, 400, 384, 408, 448 },
};
// clang-format on

static unsigned end_of_fields(const struct python_layout *layout, enum python_field first,
			      enum python_field last)
{
	unsigned end = 0;
	for (enum python_field field = first; field <= last; field++) {
		unsigned size = field == PYTHON_FRAME_ENTRY ? 1 : sizeof(uint64_t);
		end = MAX(end, layout->at[field] + size);
	}
	return MIN(end, MAX_PYTHON_HEAD_SIZE);
}

bool cpython_layout_for(unsigned minor, struct bytes runtime, struct python_layout *layout)
{
	bool is_described = minor >= FIRST_DESCRIBED_MINOR;
	if (minor < CPYTHON_OLDEST_MINOR || minor > CPYTHON_NEWEST_MINOR)
		return false;
	for (size_t i = 0; i < PYTHON_FIELD_COUNT; i++) {
		struct cursor c = cursor_at(runtime, fields[minor][i], false);
		uint64_t offset = is_described ? take_u64(&c) : fields[minor][i];
		if ((is_described && c.failed) || offset > UINT16_MAX)
			return false;
		layout->at[i] = offset;
	}
	layout->minor = minor;
	layout->frame_size = end_of_fields(layout, PYTHON_FRAME_CALLER, PYTHON_FRAME_ENTRY);
	layout->code_size = end_of_fields(layout, PYTHON_CODE_FIRST_LINE, PYTHON_CODE_LINES);
	return layout->frame_size < MAX_PYTHON_HEAD_SIZE &&
	       layout->code_size < MAX_PYTHON_HEAD_SIZE;
}

bool cpython_may_be_at(const char *path)
{
	const char *name = base_name(path);
	return starts_with(name, "python") || starts_with(name, "libpython") ||
	       starts_with(name, "platform-python");
}

// The value of one that the file does not define is 0.
struct exports {
	struct elf_symbol get_version, evaluator, runtime, version, bytes_type;
	struct elf_symbol new_in_3_9, new_in_3_10;
};

static struct exports exports_of(const struct elf *elf)
{
	struct exports exports = { 0 };
	const struct {
		const char *name;
		struct elf_symbol *symbol;
	} wanted[] = {
		{ "Py_GetVersion", &exports.get_version },
		{ "_PyEval_EvalFrameDefault", &exports.evaluator },
		{ "_PyRuntime", &exports.runtime },
		{ "Py_Version", &exports.version },
		{ "PyBytes_Type", &exports.bytes_type },
		{ "PyCMethod_New", &exports.new_in_3_9 },
		{ "PyIter_Send", &exports.new_in_3_10 },
	};
	struct elf_symbol_table table = elf_symbol_table(elf, SHT_DYNSYM);
	struct elf_symbol symbol;
	for (size_t i = 0; elf_symbol_at(&table, i, &symbol); i++)
		for (size_t j = 0; symbol.name && symbol.is_in_file && j < ARRAY_SIZE(wanted); j++)
			if (strcmp(symbol.name, wanted[j].name) == 0)
				*wanted[j].symbol = symbol;
	return exports;
}

static uint64_t initial_word(const struct elf *elf, struct elf_symbol variable, uint64_t offset)
{
	struct cursor c = cursor_at(elf_bytes_at(elf, variable.value), offset, elf->swap);
	return variable.value ? take_uint(&c, elf->word_size) : 0;
}

// Before 3.11, only the functions that each version added tell.
static uint64_t version_of(const struct elf *elf, const struct exports *exports)
{
	if (exports->version.value)
		return initial_word(elf, exports->version, 0);
	return exports->new_in_3_10.value ? 0x030a00f0 : exports->new_in_3_9.value ? 0x030900f0 : 0;
}

static enum cpython_kind find_layout(const struct elf *elf, const struct exports *exports,
				     uint64_t version, struct python_layout *layout)
{
	unsigned minor = version >> 16 & 0xff;
	bool is_described = minor >= FIRST_DESCRIBED_MINOR;
	if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE ||
	    minor < CPYTHON_OLDEST_MINOR || minor > CPYTHON_NEWEST_MINOR)
		return CPYTHON_UNKNOWN_VERSION;
	if (is_described && initial_word(elf, exports->runtime, FREE_THREADED_OFFSET))
		return CPYTHON_FREE_THREADED;
	layout->runtime = exports->runtime.value;
	if (elf->word_size != sizeof(uint64_t) || !layout->runtime ||
	    (is_described && initial_word(elf, exports->runtime, VERSION_OFFSET) != version) ||
	    initial_word(elf, exports->bytes_type, BASIC_SIZE_OFFSET) != BASIC_SIZE_OF_BYTES ||
	    !cpython_layout_for(minor, elf_bytes_at(elf, layout->runtime), layout))
		return CPYTHON_UNKNOWN_BUILD;
	return CPYTHON_READABLE;
}

struct cpython cpython_identify(const struct elf *elf)
{
	struct exports exports = exports_of(elf);
	struct cpython cpython = {
		.version = version_of(elf, &exports),
		.evaluator_start = exports.evaluator.value,
		.evaluator_end = exports.evaluator.value + exports.evaluator.size,
	};
	if (exports.get_version.value)
		cpython.kind = find_layout(elf, &exports, cpython.version, &cpython.layout);
	return cpython;
}
