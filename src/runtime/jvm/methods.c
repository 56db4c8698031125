// The names, files and lines of methods. None of this is on the Java heap, so none of it moves.
#include "runtime/jvm/jvm.h"

#define MAX_SYMBOL_LENGTH 1023
#define MAX_LINE_TABLE_SIZE (64 * KIB)
#define FIRST_VERSION_WITHOUT_ZERO_BYTES 20
#define LONG_LINE_ENTRY 0xff

uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *c)
{
	unsigned excluded = jvm->version >= FIRST_VERSION_WITHOUT_ZERO_BYTES;
	uint32_t number = 0;
	for (unsigned i = 0; i < 5; i++) {
		unsigned byte = take_u8(c);
		c->failed |= byte < excluded;
		number += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return number;
}

static int64_t take_signed_number(const struct jvm *jvm, struct cursor *c)
{
	uint32_t number = jvm_take_number(jvm, c);
	return (int32_t)(number >> 1 ^ -(number & 1));
}

// The table has steps in both the bytecode and the source, in no order.
static uint32_t line_of(const struct jvm *jvm, const struct method *method, int64_t index)
{
	struct cursor c = cursor_over(method->lines, false);
	int64_t start = 0, line = 0, best_start = -1, best_line = 0;
	for (uint8_t byte; best_start != index && (byte = take_u8(&c));) {
		start += byte == LONG_LINE_ENTRY ? take_signed_number(jvm, &c) : byte >> 3;
		line += byte == LONG_LINE_ENTRY ? take_signed_number(jvm, &c) : byte & 7;
		if (start <= index && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return c.failed || best_line < 0 || best_line > UINT16_MAX ? 0 : best_line;
}

struct source_frame jvm_source_frame(const struct jvm *jvm, const struct method *method,
				     int64_t index)
{
	if (method->warrant.since > jvm->time)
		return (struct source_frame){ 0 };
	return (struct source_frame){ method->name, NULL, method->file,
				      index < 0 ? 0 : line_of(jvm, method, index) };
}

struct symbol_text {
	char at[MAX_SYMBOL_LENGTH + 1];
};

static void read_symbol(const struct jvm *jvm, struct vm_reader *reader, uint64_t symbol,
			struct symbol_text *text)
{
	size_t length = vm_field(reader, symbol, jvm->layout.symbol_length);
	length = MIN(length, MAX_SYMBOL_LENGTH);
	reader->failed |=
		!length || !runtime_read(jvm->process, symbol + jvm->layout.symbol_body.value,
					 text->at, length);
	for (size_t i = 0; i < length && !reader->failed; i++)
		reader->failed = (uint8_t)text->at[i] < ' ';
	text->at[reader->failed ? 0 : length] = '\0';
}

static void read_constant(const struct jvm *jvm, struct vm_reader *reader, uint64_t pool,
			  uint64_t index, struct symbol_text *text)
{
	reader->failed |= !index || index >= vm_field(reader, pool, jvm->layout.pool_length);
	uint64_t slot = pool + jvm->layout.pool_size.value + index * sizeof(uint64_t);
	read_symbol(jvm, reader, vm_word(reader, slot), text);
}

// This is the path within a source tree, as in "java/util/Map.java"; NULL if it is unknown.
static const char *read_file(struct jvm *jvm, uint64_t pool, uint64_t class, const char *class_name)
{
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process };
	struct symbol_text file;
	read_constant(jvm, &reader, pool,
		      layout->pool_source_index.size
			      ? vm_field(&reader, pool, layout->pool_source_index)
			      : vm_field(&reader, class, layout->class_source_index),
		      &file);
	const char *slash = strrchr(class_name, '/');
	char path[2 * sizeof file];
	snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - class_name) : 0, class_name,
		 file.at);
	return reader.failed ? NULL : strings_intern(&jvm->strings, path);
}

// A hidden class, such as a lambda's, has its address in its name, which is another in each run.
static const char *join_names(struct jvm *jvm, char *class_name, const char *method_name)
{
	char name[2 * sizeof(struct symbol_text)];
	char *address = strstr(class_name, "+0x");
	if (address)
		*address = '\0';
	for (char *slash = class_name; (slash = strchr(slash, '/'));)
		*slash = '.';
	snprintf(name, sizeof name, "%s.%s", class_name, method_name);
	return strings_intern(&jvm->strings, name);
}

// Reads all but the line table, for which it sets only the size. False if it is no method.
static bool read_method(struct jvm *jvm, struct method *method)
{
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process, .failed = method->address % sizeof(uint64_t) };
	uint64_t constant = vm_field(&reader, method->address, layout->const_method);
	uint64_t pool = vm_field(&reader, constant, layout->constants);
	uint64_t class = vm_field(&reader, pool, layout->pool_holder);
	struct symbol_text class_name, name, signature;
	read_symbol(jvm, &reader, vm_field(&reader, class, layout->class_name), &class_name);
	read_constant(jvm, &reader, pool, vm_field(&reader, constant, layout->name_index), &name);
	read_constant(jvm, &reader, pool, vm_field(&reader, constant, layout->signature_index),
		      &signature);
	method->code = constant + layout->const_method_size.value;
	method->code_size = vm_field(&reader, constant, layout->code_size);
	uint64_t size = vm_field(&reader, constant, layout->const_method_words) * sizeof(uint64_t);
	uint64_t used = layout->const_method_size.value + method->code_size;
	if (vm_field(&reader, constant, layout->method_flags) & layout->has_lines.value)
		method->lines.size = MIN(size - used, MAX_LINE_TABLE_SIZE);
	if (reader.failed || signature.at[0] != '(' || size < used)
		return false;
	method->file = read_file(jvm, pool, class, class_name.at);
	return (method->name = join_names(jvm, class_name.at, name.at));
}

static void read_lines(struct jvm *jvm, struct method *method)
{
	size_t size = method->lines.size;
	uint8_t *lines = size ? arena_alloc(&jvm->line_tables, size) : NULL;
	bool is_read =
		lines && runtime_read(jvm->process, method->code + method->code_size, lines, size);
	method->lines = (struct bytes){ lines, is_read ? size : 0 };
}

// Without unloading, a method is freed only if an agent replaces its class.
static bool is_untouched(struct jvm *jvm, const struct method *known)
{
	struct vm_reader reader = { jvm->process };
	return known->name && jvm_has_kept_classes(jvm, &known->warrant) &&
	       vm_field(&reader, known->address, jvm->layout.const_method) ==
		       known->code - jvm->layout.const_method_size.value;
}

// A method that is the same before and after a sample was that at the sample, too.
static void read_again(struct jvm *jvm, struct method *known)
{
	struct method fresh = { known->address };
	if (!read_method(jvm, &fresh)) {
		if (!jvm_has_kept_classes(jvm, &known->warrant))
			known->name = NULL;
	} else if (fresh.name != known->name || fresh.code != known->code ||
		   fresh.code_size != known->code_size) {
		read_lines(jvm, &fresh);
		fresh.warrant = jvm_new_warrant(jvm);
		*known = fresh;
	}
}

const struct method *jvm_method_at(struct jvm *jvm, uint64_t address)
{
	uint32_t found = NONE;
	table_for_each_match(index, &jvm->method_table, hash_u64(address))
		if (jvm->methods.at[index].address == address)
			found = index;
	if (found == NONE)
		found = table_push(&jvm->method_table, hash_u64(address), &jvm->methods,
				   (struct method){ address });
	if (found == NONE)
		return NULL;
	struct method *method = &jvm->methods.at[found];
	if (method->warrant.epoch != jvm->epoch && !is_untouched(jvm, method))
		read_again(jvm, method);
	jvm_renew(jvm, &method->warrant);
	return method->name ? method : NULL;
}
