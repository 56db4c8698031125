// The name that a function would have if its symbol were demangled, from the entries around it.
#include "binary/demangle.h"
#include "binary/demangle_more.h"
#include "binary/dwarf/outline.h"

// From this version on, gcc numbers the lambdas of each signature apart.
#define GCC_WITH_NUMBERS_BY_SIGNATURE 13

struct lambda_count {
	const struct description *lambda;
	const char *parameters; // Only lambdas with these count, unless this is NULL.
	unsigned earlier;
};

// The producer is as "GNU C++17 12.2.0 -O2".
static bool numbers_by_signature(const struct unit *unit, struct meter *meter)
{
	const char *producer = unit_string(
		unit, unit_find_attribute(unit, unit->header_size, DW_AT_producer, meter));
	const char *version =
		producer && starts_with(producer, "GNU C++") ? strchr(producer + 4, ' ') : NULL;
	return version && strtol(version, NULL, 10) >= GCC_WITH_NUMBERS_BY_SIGNATURE;
}

static bool comes_before(const struct description *a, const struct description *b)
{
	return a->line != b->line	? a->line < b->line
	       : a->column != b->column ? a->column < b->column
					: a->offset < b->offset;
}

static bool has_parameters(struct speller *speller, const struct description *lambda,
			   const char *parameters)
{
	CLEANUP(text_free) struct text own = { 0 };
	add_closure_parameters(speller, lambda, &own);
	return same_string(text_string(&own), parameters);
}

// gcc leaves out a lambda of which nothing is left, and then the later ones' numbers are too low.
static void count_lambdas(struct speller *speller, uint64_t scope, struct lambda_count *count)
{
	AUTO_VEC struct offsets children = { 0 };
	if (++speller->depth < MAX_SPELLING_DEPTH)
		unit_list_children(count->lambda->unit, scope, true, &children);
	vec_for_each(child, &children) {
		struct description d;
		describe(count->lambda->unit, *child, &d, speller->meter);
		if (d.tag == DW_TAG_lexical_block)
			count_lambdas(speller, *child, count);
		else if (comes_before(&d, count->lambda) && is_closure(speller, &d))
			count->earlier += !count->parameters ||
					  has_parameters(speller, &d, count->parameters);
	}
	speller->depth--;
}

// Outside a function a lambda is numbered within its variable.
static void add_lambda(struct speller *speller, const struct description *lambda, uint64_t scope,
		       bool is_in_function, struct text *out)
{
	const char *variable = is_in_function ? NULL : closure_variable(speller, lambda, scope);
	if (variable)
		text_format(out, "%.1024s::", variable);
	text_add_string(out, "{lambda");
	CLEANUP(text_free) struct text parameters = { 0 };
	add_closure_parameters(speller, lambda, &parameters);
	if (!text_string(&parameters))
		return;
	text_add_string(out, parameters.at);
	if (is_in_function) {
		bool is_apart = numbers_by_signature(lambda->unit, speller->meter);
		struct lambda_count count = { lambda, is_apart ? parameters.at : NULL };
		count_lambdas(speller, scope, &count);
		text_format(out, "#%u", count.earlier + 1);
	}
	text_add_string(out, variable ? "#1}" : "}");
}

// A C++ function has its parameters where it is a scope, unless it is extern "C". D's main is in no
// module by its symbol, though what is nested in it is.
static void add_scope(struct speller *speller, struct description *scope, struct text *out)
{
	enum source_language language = scope->unit->root.language;
	bool is_function = scope->tag == DW_TAG_subprogram;
	bool has_signature = is_function && language != SOURCE_D && language != SOURCE_FORTRAN;
	if (is_function && same_string(scope->linkage_name, "_Dmain")) {
		scope->name = "main";
	} else if (is_function && scope->linkage_name && is_mangled(scope->linkage_name)) {
		demangle(scope->linkage_name, has_signature ? DEMANGLE_SIGNATURE : DEMANGLE_SHORT,
			 out);
		return;
	}
	struct definition definition = { .is_external = scope->is_external };
	if (is_function && !scope->is_external)
		description_locate(scope, &definition);
	find_scoped_name(speller, scope, &definition);
	text_add_string(out, definition.name ? definition.name : "?");
	if (has_signature &&
	    (!scope->is_external || (definition.name && strpbrk(definition.name, ":<"))))
		add_parameters(speller, scope, out);
}

static void add_scoped_name(struct speller *speller, const struct description *d,
			    struct definition *definition, struct text *out)
{
	if (d->unit->root.language == SOURCE_ADA && d->name)
		return demangle_ada(d->name, out);
	uint64_t offset = unit_scope_of(d->unit, d->offset, speller->meter);
	struct description scope = { 0 };
	if (offset)
		describe(d->unit, offset, &scope, speller->meter);
	if (scope.unit) {
		if (d->tag == DW_TAG_subprogram && is_class(scope.tag) && !definition->file)
			description_locate(&scope, definition);
		add_scope(speller, &scope, out);
		text_add_string(out, d->unit->root.language == SOURCE_D ? "." : "::");
	}
	if (is_closure(speller, d))
		add_lambda(speller, d, offset, scope.tag == DW_TAG_subprogram, out);
	else if (d->name)
		add_template_name(speller, d, out);
	else
		text_add_string(out, d->tag == DW_TAG_namespace ? "(anonymous namespace)"
								: "{unnamed type}");
}

void find_scoped_name(struct speller *speller, const struct description *d,
		      struct definition *definition)
{
	if (unit_recall_name(d->unit, d->offset, definition) ||
	    speller->depth >= MAX_SPELLING_DEPTH || unit_budget(d->unit)->is_spent)
		return;
	CLEANUP(text_free) struct text name = { 0 };
	speller->depth++;
	add_scoped_name(speller, d, definition, &name);
	speller->depth--;
	name.size = MIN(name.size, LONGEST_MANGLED_NAME);
	if (text_string(&name))
		unit_keep_name(d->unit, d->offset, name.at, definition);
}
