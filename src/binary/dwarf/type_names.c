// C++ types as the demangler spells them: "char const*" and "long", where gcc writes "const char*"
// and "long int". Each call that gives false has met a type that we do not spell, such as an array.
#include "binary/demangle.h"
#include "binary/dwarf/outline.h"
#include "binary/dwarf/skip.h"

#define COST_OF_TYPE 64
#define MAX_AUTOS 16

// An entry, or void if the unit is NULL.
struct type {
	struct unit *unit;
	uint64_t offset;
};

// The types that stand for `auto` in an instance of a generic lambda.
struct autos {
	struct type types[MAX_AUTOS];
	unsigned count, used;
};

// Adds gcc's text for a type, with the words changed that the demangler has otherwise.
static void add_respelled(const char *text, size_t length, struct text *out)
{
	static const char *const pairs[][2] = {
		{ "short int", "short" },
		{ "long int", "long" },
		{ "short unsigned int", "unsigned short" },
		{ "long unsigned int", "unsigned long" },
		{ "long long unsigned int", "unsigned long long" },
		{ "__int128 unsigned", "unsigned __int128" },
		{ "{anonymous}", "(anonymous namespace)" },
		{ "std::basic_ostream<char, std::char_traits<char> >", "std::ostream" },
		{ "std::basic_istream<char, std::char_traits<char> >", "std::istream" },
	};
	for (const char *at = text, *end = text + length; at < end;) {
		size_t i = at == text || strchr("<( ", at[-1]) ? 0 : ARRAY_SIZE(pairs);
		while (i < ARRAY_SIZE(pairs) &&
		       !(*at == *pairs[i][0] && starts_with(at, pairs[i][0])))
			i++;
		if (i == ARRAY_SIZE(pairs)) {
			text_add_char(out, *at++);
		} else {
			text_add_string(out, pairs[i][1]);
			at += strlen(pairs[i][0]);
		}
	}
}

static uint32_t tag_at(const struct unit *unit, uint64_t offset)
{
	struct cursor c = unit_cursor(unit, offset);
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	return abbrev ? abbrev->tag : 0;
}

// One that cannot be followed is at offset 0, where no entry is.
static struct type type_of(struct speller *speller, struct unit *unit, uint64_t entry)
{
	struct attribute reference = unit_find_attribute(unit, entry, DW_AT_type, speller->meter);
	struct type type = { reference.form ? unit : NULL };
	return !type.unit || unit_follow(&type.unit, reference, &type.offset)
		       ? type
		       : (struct type){ unit };
}

static uint32_t tag_of(struct type type)
{
	return type.offset ? tag_at(type.unit, type.offset) : 0;
}

static bool is_qualifier(uint32_t tag)
{
	return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type;
}

// A typedef that gives a class its only name stays.
static struct type without_aliases(struct speller *speller, struct type type, bool or_qualifiers)
{
	for (int hop = 0; hop < MAX_SPELLING_DEPTH; hop++) {
		uint32_t tag = tag_of(type);
		if (tag != DW_TAG_typedef && !(or_qualifiers && is_qualifier(tag)))
			break;
		struct type inner = type_of(speller, type.unit, type.offset);
		struct description d = { 0 };
		if (tag == DW_TAG_typedef && is_named_type(tag_of(inner)))
			describe(inner.unit, inner.offset, &d, speller->meter);
		if (d.unit && !d.name && !is_closure(speller, &d))
			break;
		type = inner;
	}
	return type;
}

// Lists the children of an entry, with the members of each pack in its place.
static void list_unpacked(struct unit *unit, uint64_t entry, struct offsets *all)
{
	AUTO_VEC struct offsets children = { 0 };
	unit_list_children(unit, entry, false, &children);
	vec_for_each(child, &children) {
		uint32_t tag = tag_at(unit, *child);
		if (tag == DW_TAG_GNU_template_parameter_pack ||
		    tag == DW_TAG_GNU_formal_parameter_pack)
			unit_list_children(unit, *child, false, all);
		else if (!vec_push(all, *child))
			return;
	}
}

static bool add_type(struct speller *speller, struct type type, struct autos *autos,
		     struct text *out);

// A const at the top of a parameter's type is no part of the signature. Returns that of `this`.
static struct type add_parameter_list(struct speller *speller, struct unit *unit, uint64_t entry,
				      struct autos *autos, struct text *out)
{
	AUTO_VEC struct offsets children = { 0 };
	list_unpacked(unit, entry, &children);
	struct type object = { 0 };
	text_add_char(out, '(');
	size_t start = out->size;
	vec_for_each(child, &children) {
		uint32_t tag = tag_at(unit, *child);
		if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters)
			continue;
		struct type type = without_aliases(speller, type_of(speller, unit, *child), true);
		if (unit_find_attribute(unit, *child, DW_AT_artificial, speller->meter).form) {
			object = object.unit ? object : type;
			continue;
		}
		text_add_string(out, out->size > start ? ", " : "");
		size_t size = out->size;
		if (tag == DW_TAG_unspecified_parameters) {
			text_add_string(out, "...");
		} else if (!add_type(speller, type, autos, out)) {
			out->size = size;
			text_add_char(out, '?');
		}
	}
	text_add_char(out, ')');
	return object;
}

static const char *suffix_of(uint32_t tag)
{
	return tag == DW_TAG_pointer_type	     ? "*"
	       : tag == DW_TAG_reference_type	     ? "&"
	       : tag == DW_TAG_rvalue_reference_type ? "&&"
	       : tag == DW_TAG_const_type	     ? " const"
	       : tag == DW_TAG_volatile_type	     ? " volatile"
						     : NULL;
}

// `declarator` is that of a pointer or a reference to the function, or NULL.
static bool add_function_type(struct speller *speller, struct type type, const char *declarator,
			      struct text *out)
{
	if (!add_type(speller, type_of(speller, type.unit, type.offset), NULL, out))
		return false;
	text_format(out, declarator ? " (%s)" : " %s", declarator ? declarator : "");
	add_parameter_list(speller, type.unit, type.offset, NULL, out);
	return true;
}

static bool add_named_type(struct speller *speller, struct type type, struct text *out)
{
	struct description d;
	struct definition definition = { 0 };
	describe(type.unit, type.offset, &d, speller->meter);
	if (d.tag == DW_TAG_base_type || d.tag == DW_TAG_unspecified_type)
		definition.name = d.name;
	else if (is_named_type(d.tag) || d.tag == DW_TAG_typedef)
		find_scoped_name(speller, &d, &definition);
	if (definition.name)
		add_respelled(definition.name, strnlen(definition.name, LONGEST_MANGLED_NAME), out);
	return definition.name;
}

// Only `auto &&` can make a parameter's type a reference.
static bool add_auto(struct speller *speller, struct type type, struct autos *autos,
		     struct text *out)
{
	if (!autos || autos->used == autos->count)
		return false;
	struct type next = without_aliases(speller, autos->types[autos->used], false);
	if (next.unit != type.unit || next.offset != type.offset)
		return false;
	text_format(out, "auto:%u%s", ++autos->used,
		    tag_of(type) == DW_TAG_reference_type ? "&&" : "");
	return true;
}

static bool add_entry_of_type(struct speller *speller, struct type type, struct autos *autos,
			      struct text *out)
{
	const char *suffix = suffix_of(tag_of(type));
	if (tag_of(type) == DW_TAG_subroutine_type)
		return add_function_type(speller, type, NULL, out);
	if (!suffix)
		return type.offset && add_named_type(speller, type, out);
	struct type inner =
		without_aliases(speller, type_of(speller, type.unit, type.offset), false);
	if (tag_of(inner) == DW_TAG_subroutine_type)
		return add_function_type(speller, inner, suffix, out);
	bool is_spelled = add_type(speller, inner, autos, out);
	text_add_string(out, suffix);
	return is_spelled;
}

static bool add_type(struct speller *speller, struct type type, struct autos *autos,
		     struct text *out)
{
	if (speller->depth >= MAX_SPELLING_DEPTH || out->size > LONGEST_MANGLED_NAME ||
	    !meter_add(speller->meter, COST_OF_TYPE))
		return false;
	type = without_aliases(speller, type, false);
	if (!type.unit)
		text_add_string(out, "void");
	speller->depth++;
	bool is_spelled = !type.unit || add_auto(speller, type, autos, out) ||
			  add_entry_of_type(speller, type, autos, out);
	speller->depth--;
	return is_spelled;
}

void add_parameters(struct speller *speller, const struct description *function, struct text *out)
{
	struct type object =
		add_parameter_list(speller, function->unit, function->offset, NULL, out);
	if (object.offset &&
	    tag_of(type_of(speller, object.unit, object.offset)) == DW_TAG_const_type)
		text_add_string(out, " const");
}

// The first function of a class whose name starts so; 0 if there is none.
static uint64_t find_member(struct speller *speller, const struct description *type,
			    const char *prefix)
{
	AUTO_VEC struct offsets children = { 0 };
	unit_list_children(type->unit, type->offset, true, &children);
	vec_for_each(child, &children) {
		struct description member;
		describe(type->unit, *child, &member, speller->meter);
		if (member.tag == DW_TAG_subprogram && member.name &&
		    starts_with(member.name, prefix))
			return *child;
	}
	return 0;
}

bool is_closure(struct speller *speller, const struct description *type)
{
	if (!is_class(type->tag) || type->name)
		return is_class(type->tag) && starts_with(type->name, "<lambda");
	uint64_t call = find_member(speller, type, "operator()");
	return call ? unit_find_attribute(type->unit, call, DW_AT_artificial, speller->meter).form
		    : find_member(speller, type, "~<lambda");
}

const char *closure_variable(struct speller *speller, const struct description *type,
			     uint64_t scope)
{
	AUTO_VEC struct offsets children = { 0 };
	unit_list_children(type->unit, scope ? scope : type->unit->header_size, false, &children);
	vec_for_each(child, &children) {
		if (tag_at(type->unit, *child) != DW_TAG_variable)
			continue;
		struct type own =
			without_aliases(speller, type_of(speller, type->unit, *child), true);
		if (own.unit != type->unit || own.offset != type->offset)
			continue;
		struct description variable;
		describe(type->unit, *child, &variable, speller->meter);
		return variable.name;
	}
	return NULL;
}

// gcc lists the parameters of a generic lambda's template twice.
static void find_autos(struct speller *speller, struct unit *unit, uint64_t call,
		       struct autos *autos)
{
	AUTO_VEC struct offsets children = { 0 };
	unit_list_children(unit, call, false, &children);
	const char *first = NULL;
	vec_for_each(child, &children) {
		struct description d;
		describe(unit, *child, &d, speller->meter);
		if (d.tag != DW_TAG_template_type_parameter || !d.name ||
		    !starts_with(d.name, "auto"))
			continue;
		if (same_string(d.name, first) || autos->count == MAX_AUTOS)
			return;
		first = first ? first : d.name;
		autos->types[autos->count++] = type_of(speller, unit, *child);
	}
}

void add_closure_parameters(struct speller *speller, const struct description *type,
			    struct text *out)
{
	uint64_t call = find_member(speller, type, "operator()");
	if (!call)
		return text_add_string(out, "(?)");
	struct autos autos = { 0 };
	find_autos(speller, type->unit, call, &autos);
	add_parameter_list(speller, type->unit, call, &autos, out);
}

// The length of the template argument that starts the text.
static size_t argument_length(const char *text)
{
	size_t length = 0;
	for (size_t depth = 0; text[length] && (depth || !strchr(",>", text[length])); length++)
		depth += strchr("<([", text[length])		? 1
			 : depth && strchr(">)]", text[length]) ? -1
								: 0;
	return length;
}

static bool is_template_parameter(uint32_t tag)
{
	return tag == DW_TAG_template_type_parameter || tag == DW_TAG_template_value_parameter ||
	       tag == DW_TAG_GNU_template_template_param;
}

// False unless the entry has a parameter for each argument in the text, which starts after "<".
static bool add_arguments(struct speller *speller, const struct description *d, const char *text,
			  struct text *out)
{
	AUTO_VEC struct offsets children = { 0 };
	list_unpacked(d->unit, d->offset, &children);
	vec_for_each(child, &children) {
		uint32_t tag = tag_at(d->unit, *child);
		if (!is_template_parameter(tag))
			continue;
		size_t length = argument_length(text), size = out->size;
		if (!length || !text[length])
			return false;
		if (tag != DW_TAG_template_type_parameter ||
		    !add_type(speller, type_of(speller, d->unit, *child), NULL, out)) {
			out->size = size;
			add_respelled(text, length - (text[length - 1] == ' '), out);
		}
		if (text[length] == '>') {
			text_add_string(out, !out->failure && out->at[out->size - 1] == '>' ? " >"
											    : ">");
			return !text[length + 1];
		}
		text_add_string(out, ", ");
		text += length + 1 + (text[length + 1] == ' ');
	}
	return false;
}

static bool is_spelled_otherwise(const char *arguments)
{
	static const char *const signs[] = { "<lambda", " int", "const ", "{anonymous}", "(" };
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (strstr(arguments, signs[i]))
			return true;
	return false;
}

void add_template_name(struct speller *speller, const struct description *d, struct text *out)
{
	size_t length = strnlen(d->name, LONGEST_MANGLED_NAME), size = out->size;
	const char *open = memchr(d->name, '<', length);
	if (open && length < LONGEST_MANGLED_NAME && is_spelled_otherwise(open)) {
		text_add(out, d->name, open + 1 - d->name);
		if (add_arguments(speller, d, open + 1, out))
			return;
	}
	out->size = size;
	add_respelled(d->name, length, out);
}
