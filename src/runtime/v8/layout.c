#include "runtime/v8/layout.h"

#include <elf.h>

#include "binary/binary.h"
#include "runtime/v8/instructions.h"

#define ADVICE                                                                                 \
	"Start Node with --perf-prof --interpreted-frames-native-stack to have its functions " \
	"named."

const struct v8_release v8_releases[] = {
	{ 10, 2, 16, 24, 0, 48, 40, 32, 2, 7, 3 },	 // Node 18
	{ 10, 8, 16, 24, 0, 48, 40, 32, 2, 7, 3 },	 // Node 19
	{ 11, 3, 16, 24, 40, 48, 56, 32, 2, 7, 3 },	 // Node 20
	{ 11, 8, 8, 16, 32, 40, 44, 32, 2, 7, 3 },	 // Node 21
	{ 12, 4, 8, 16, 40, 48, 52, 24, 2, 7, 3 },	 // Node 22
	{ 12, 9, 8, 16, 40, 48, 52, 24, 2, 7, 3 },	 // Node 23
	{ 13, 6, 8, 16, 40, 52, 56, 24, 3, 8, 3 },	 // Node 24
	{ 14, 1, 8, 16, 40, 52, 56, 24, 3, 8, 3, true }, // Node 25
	{ 14, 6, 8, 16, 40, 52, 56, 24, 3, 8, 4, true }, // Node 26
	{ 0 },
};

// A name is matched by its start, since it ends in a type that changes from version to version.
static const struct constant {
	const char *name;
	size_t field;
	bool is_optional;
} constants[] = {
#define AT(field) offsetof(struct v8_layout, field)
	{ "type_ByteArray__", AT(types.byte_array) },
	{ "type_TrustedByteArray__", AT(types.trusted_byte_array), true },
	{ "type_FixedArray__", AT(types.fixed_array) },
	{ "type_TrustedFixedArray__", AT(types.trusted_fixed_array), true },
	{ "type_ProtectedFixedArray__", AT(types.protected_fixed_array), true },
	{ "type_WeakFixedArray__", AT(types.weak_fixed_array) },
	{ "type_WeakArrayList__", AT(types.weak_list) },
	{ "type_BytecodeArray__", AT(types.bytecode) },
	{ "type_InterpreterData__", AT(types.interpreter_data) },
	{ "type_Code__", AT(types.code) },
	{ "type_InstructionStream__", AT(types.instruction_stream), true },
	{ "type_SharedFunctionInfo__", AT(types.shared) },
	{ "type_SharedFunctionInfoWrapper__", AT(types.shared_wrapper), true },
	{ "type_ScopeInfo__", AT(types.scope_info) },
	{ "type_Script__", AT(types.script) },
	{ "class_JSFunction__shared__", AT(function_shared) },
	{ "class_SharedFunctionInfo__name_or_scope_info__", AT(shared_name) },
	{ "class_SharedFunctionInfo__script", AT(shared_script) },
	{ "class_BytecodeArray__data__", AT(bytecode_data) },
	{ "class_Code__instruction_start__uintptr_t", AT(code_header_size), true },
	{ "scopeinfo_idx_first_vars", AT(scope_first_local) },
#undef AT
};

enum internal {
	MAJOR,
	MINOR,
	GET_BUILTINS,
	GET_BUILTINS_SIZE,
	TAGGED_SIZE,
	CALL_ON_HEAP,
	// The rest are optional.
	BYTECODE_SIZES,
	COLLECT,
	INTERNAL_COUNT
};

static const char *const internals[INTERNAL_COUNT] = {
	[MAJOR] = "_ZN2v88internal7Version6major_E",
	[MINOR] = "_ZN2v88internal7Version6minor_E",
	[GET_BUILTINS] = "_ZN2v88internal7Isolate23CurrentEmbeddedBlobCodeEv",
	[GET_BUILTINS_SIZE] = "_ZN2v88internal7Isolate27CurrentEmbeddedBlobCodeSizeEv",
	[BYTECODE_SIZES] = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
	[TAGGED_SIZE] = "v8dbg_TaggedSize",
	[CALL_ON_HEAP] = "_ZN2v87Isolate36AutomaticallyRestoreInitialHeapLimitEd",
	[COLLECT] = "_ZN2v88internal4Heap11MarkCompactEv",
};

struct v8_symbols {
	uint64_t constants[ARRAY_SIZE(constants)], internals[INTERNAL_COUNT];
	uint64_t bytecode_sizes_size;
	bool has_v8;
};

static void note_symbol(struct v8_symbols *symbols, const struct elf_symbol *symbol, uint64_t bias)
{
	bool is_constant = starts_with(symbol->name, "v8dbg_");
	if (!is_constant && !starts_with(symbol->name, "_ZN2v8"))
		return;
	symbols->has_v8 |= is_constant || same_string(symbol->name, internals[MAJOR]);
	for (size_t i = 0; is_constant && i < ARRAY_SIZE(constants); i++)
		if (starts_with(symbol->name + strlen("v8dbg_"), constants[i].name))
			symbols->constants[i] = symbol->value + bias;
	for (enum internal i = 0; i < INTERNAL_COUNT; i++)
		if (same_string(symbol->name, internals[i]))
			symbols->internals[i] = symbol->value + bias;
	if (same_string(symbol->name, internals[BYTECODE_SIZES]))
		symbols->bytecode_sizes_size = symbol->size;
}

// One pass over the tables costs far less than an index of their 100,000 names would.
struct v8_symbols *v8_find_symbols(struct runtime_process *process)
{
	const struct elf *elf = binary_elf(module_binary(process->module));
	struct elf_symbol_table table = elf_symbol_table(elf, SHT_SYMTAB);
	if (!table.count)
		table = elf_symbol_table(elf, SHT_DYNSYM);
	struct v8_symbols found = { 0 }, *symbols;
	struct elf_symbol symbol;
	for (size_t i = 0; elf_symbol_at(&table, i, &symbol); i++)
		if (symbol.name && symbol.is_in_file)
			note_symbol(&found, &symbol, process->bias);
	if (!found.has_v8 || !(symbols = NEW(struct v8_symbols)))
		return NULL;
	*symbols = found;
	return symbols;
}

static bool has_all(const struct v8_symbols *symbols)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (!symbols->constants[i] && !constants[i].is_optional)
			return false;
	for (enum internal i = 0; i < BYTECODE_SIZES; i++)
		if (!symbols->internals[i])
			return false;
	return true;
}

// A stripped binary tells where its builtins are only through the two functions that return that.
static void read_builtins(struct runtime_process *process, const struct v8_symbols *symbols,
			  struct v8_layout *layout, bool *failed)
{
	uint64_t start = v8_loaded_variable(process, symbols->internals[GET_BUILTINS]);
	uint64_t size = v8_loaded_variable(process, symbols->internals[GET_BUILTINS_SIZE]);
	layout->builtins = runtime_read_uint(process, start, 8, failed);
	layout->builtins_size = runtime_read_uint(process, size, 4, failed);
}

static void read_constants(struct runtime_process *process, const struct v8_symbols *symbols,
			   struct v8_layout *layout, bool *failed)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (symbols->constants[i])
			*(uint32_t *)((char *)layout + constants[i].field) =
				runtime_read_uint(process, symbols->constants[i], 4, failed);
	uint64_t size = symbols->bytecode_sizes_size;
	if (size <= sizeof layout->bytecode_sizes &&
	    runtime_read(process, symbols->internals[BYTECODE_SIZES], layout->bytecode_sizes, size))
		layout->bytecode_count = size / V8_OPERAND_SCALES;
}

enum attachment v8_read_layout(struct runtime_process *process, const struct v8_symbols *symbols,
			       struct v8_layout *layout)
{
	if (process->input->origin.arch != ARCH_X86_64)
		return runtime_decline(process, "Node is read only on x86-64. " ADVICE);
	if (!has_all(symbols))
		return runtime_decline(
			process, "A build of Node lacks the symbols that describe V8. " ADVICE);
	bool failed = false;
	uint32_t major = runtime_read_uint(process, symbols->internals[MAJOR], 4, &failed);
	uint32_t minor = runtime_read_uint(process, symbols->internals[MINOR], 4, &failed);
	uint32_t word = runtime_read_uint(process, symbols->internals[TAGGED_SIZE], 4, &failed);
	read_builtins(process, symbols, layout, &failed);
	read_constants(process, symbols, layout, &failed);
	if (failed || !layout->builtins || !layout->builtins_size)
		return ATTACH_LATER;
	layout->heap_offset = v8_added_to_this(process, symbols->internals[CALL_ON_HEAP]);
	layout->collections = v8_incremented_field(process, symbols->internals[COLLECT]);
	if (!layout->heap_offset)
		return runtime_decline(process,
				       "A build of Node hides where V8's heap is. " ADVICE);
	if (word != V8_WORD)
		return runtime_decline(process,
				       "A build of Node compresses V8's pointers. " ADVICE);
	for (const struct v8_release *release = v8_releases; release->major; release++)
		if (release->major == major && release->minor == minor) {
			layout->release = *release;
			return ATTACH_DONE;
		}
	return runtime_decline(process, "Node has V8 %u.%u, which unspool does not know. " ADVICE,
			       major, minor);
}
