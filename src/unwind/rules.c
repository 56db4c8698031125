// Rows, reduced to rules where they can be, and the caches of both.
#include "unwind/walk.h"

static bool fits(int32_t value, unsigned bits)
{
	return value >= -(1 << (bits - 1)) && value < 1 << (bits - 1);
}

static bool is_unchanged(const struct cfi_rule *rule)
{
	return rule->kind == CFI_UNSPECIFIED || rule->kind == CFI_SAME_VALUE;
}

static bool is_saved_near(const struct cfi_rule *rule)
{
	return rule->kind == CFI_AT_OFFSET && rule->value && fits(rule->value, 16);
}

static struct step_rule reduce(const struct cpu *cpu, const struct cfi_row *row)
{
	const struct cfi_rule *ra = &row->registers[row->return_column],
			      *fp = &row->registers[cpu->fp];
	bool is_from_sp = row->cfa.column == cpu->sp;
	bool is_in_link = is_from_sp && row->return_column == cpu->link && is_unchanged(ra);
	bool is_simple = row->cfa.kind == CFI_IN_REGISTER && fits(row->cfa.value, 24) &&
			 (is_from_sp || row->cfa.column == cpu->fp) &&
			 (is_saved_near(ra) || is_in_link) &&
			 (is_saved_near(fp) || is_unchanged(fp)) &&
			 row->registers[cpu->sp].kind == CFI_UNSPECIFIED && !row->is_signal_frame;
	if (!is_simple)
		return (struct step_rule){ .kind = STEP_INTERPRET };
	return (struct step_rule){
		.kind = is_in_link   ? STEP_TO_LINK
			: is_from_sp ? STEP_FROM_SP
				     : STEP_FROM_FP,
		.cfa_offset = row->cfa.value,
		.return_offset = (int16_t)(is_in_link ? 0 : ra->value),
		.fp_offset = (int16_t)(is_unchanged(fp) ? 0 : fp->value),
	};
}

static struct step_rule rule_of(const struct cpu *cpu, const struct found_row *found)
{
	static const uint8_t kinds[] = { [ROW_NONE] = STEP_NO_RULES,
					 [ROW_OUTERMOST] = STEP_OUTERMOST,
					 [ROW_SWITCHES_STACKS] = STEP_SWITCHES_STACKS,
					 [ROW_DAMAGED] = STEP_INTERPRET };
	struct step_rule rule = found->kind == ROW_SURE || found->kind == ROW_GUESSED
					? reduce(cpu, &found->row)
					: (struct step_rule){ .kind = kinds[found->kind] };
	rule.is_guessed = found->kind == ROW_GUESSED;
	rule.is_synthetic_return = found->is_synthetic_return;
	rule.has_no_frame_record = found->has_no_frame_record;
	return rule;
}

// A return address may be just past the end of its segment, so the call is what is looked up.
bool site_of(struct module *module, struct pc_key place, struct site *site)
{
	*site = (struct site){ cpu_of(place.arch), .is_return = place.is_return,
			       .is_thumb = place.is_thumb };
	site->binary = module_address_of(module, place.offset - place.is_return, &site->pc);
	if (!site->binary || binary_elf(site->binary)->arch != place.arch)
		return false;
	site->pc += place.is_return;
	if (place.arch == ARCH_ARM && !place.is_return)
		site->is_thumb = arm_is_thumb(site->binary, site->pc);
	return true;
}

static void find_row_of(struct module *module, struct pc_key place, struct found_row *found)
{
	struct site site;
	found->kind = ROW_NONE;
	found->is_synthetic_return = found->has_no_frame_record = false;
	if (!site_of(module, place, &site))
		return;
	if (!place.is_second_try)
		find_row(&site, found);
	else if (find_second_row(&site, &found->row))
		found->kind = ROW_GUESSED;
}

static inline uint64_t hash_of(struct pc_key place)
{
	return hash_u64(place.offset ^ (uint64_t)place.module << 40);
}

static inline bool is_same_place(const struct pc_key *a, const struct pc_key *b)
{
	_Static_assert(sizeof *a == 16, "it has no padding");
	return memcmp(a, b, sizeof *a) == 0;
}

struct step_rule unwinder_rule_at(struct unwinder *unwinder, struct module *module,
				  struct pc_key place)
{
	uint64_t hash = hash_of(place);
	table_for_each_match(index, &unwinder->rule_table, hash)
		if (likely(is_same_place(&unwinder->rules.at[index].key, &place)))
			return unwinder->rules.at[index].rule;
	struct found_row found;
	find_row_of(module, place, &found);
	struct cached_rule cached = { place, rule_of(cpu_of(place.arch), &found) };
	(void)table_push(&unwinder->rule_table, hash, &unwinder->rules, cached);
	return cached.rule;
}

// Most changes to an address space move no code, so an entry from an older version often needs only
// a new tag.
struct step_rule unwinder_step_at(struct unwinder *unwinder, const struct cached_mapping *mapping,
				  struct pc_key place, uint64_t pc, uint32_t tag)
{
	struct cached_step *slot = step_slot(unwinder, pc);
	bool is_known = slot->pc == pc && slot->offset == place.offset &&
			slot->module == place.module && (slot->tag ^ tag) % TAG_VERSION_UNIT == 0;
	struct step_rule rule =
		is_known ? slot->rule : unwinder_rule_at(unwinder, mapping->module, place);
	if (mapping != &unwinder->timed_mapping && rule.kind <= STEP_FROM_FP && !rule.is_guessed &&
	    !rule.is_synthetic_return)
		*slot = (struct cached_step){ pc, place.offset, rule, place.module, tag };
	return rule;
}

bool unwinder_learn_step(struct unwinder *unwinder, const struct cpu *cpu, struct space space,
			 uint64_t pc, bool is_return)
{
	const struct cached_mapping *mapping = unwinder_mapping(unwinder, space, pc - is_return);
	if (!mapping || mapping->is_data || mapping == &unwinder->timed_mapping)
		return false;
	uint32_t tag = step_tag(cpu, space, is_return);
	unwinder_step_at(unwinder, mapping, pc_key_of(cpu, mapping, pc, is_return), pc, tag);
	return step_slot(unwinder, pc)->pc == pc && step_slot(unwinder, pc)->tag == tag;
}

const struct found_row *unwinder_row_at(struct unwinder *unwinder, struct module *module,
					struct pc_key place)
{
	struct cached_row *cached = &unwinder->rows[hash_of(place) % ROW_CACHE_SIZE];
	if (!is_same_place(&cached->key, &place)) {
		cached->key = place;
		find_row_of(module, place, &cached->found);
	}
	return &cached->found;
}
