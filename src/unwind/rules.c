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

static struct step_rule rule_of(const struct cpu *cpu, const struct site *site,
				const struct found_row *found)
{
	static const uint8_t kinds[] = { [ROW_NONE] = STEP_NO_RULES,
					 [ROW_OUTERMOST] = STEP_OUTERMOST,
					 [ROW_SWITCHES_STACKS] = STEP_SWITCHES_STACKS,
					 [ROW_DAMAGED] = STEP_INTERPRET };
	struct step_rule rule = found->kind == ROW_SURE || found->kind == ROW_GUESSED
					? reduce(cpu, &found->row)
					: (struct step_rule){ .kind = kinds[found->kind] };
	if (found->kind == ROW_SURE && may_land_exception(site, &found->row))
		rule.kind = STEP_THROWS;
	// Where there is a link register, the innermost frame's row is from the code already.
	rule.is_on_trial = found->kind == ROW_SURE && found->fde.end && rule.kind == STEP_FROM_SP &&
			   (site->is_return || !cpu_has_link(cpu));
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

// Nothing but padding, which is zeros.
static bool is_empty(const struct fde *fde)
{
	for (size_t i = 0; i < fde->instructions.left; i++)
		if (fde->instructions.at[i])
			return false;
	return true;
}

// No tables tell where a fiber starts, nor that its stack is being exchanged for another.
static void allow_for_fibers(const struct site *site, struct found_row *found)
{
	bool has_tables = found->kind == ROW_SURE && found->fde.end;
	if (site->is_return && (!has_tables || cpu_has_link(site->cpu)) && is_fiber_start(site)) {
		found->kind = ROW_OUTERMOST;
		found->is_synthetic_return = true;
	} else if (!site->is_return &&
		   (has_tables ? is_empty(&found->fde) : found->kind <= ROW_GUESSED) &&
		   is_between_stacks(site, has_tables)) {
		found->kind = ROW_SWITCHES_STACKS;
	}
}

// With no symbol, an ARM instruction's state is judged from the code around it, which misleads just
// where the two instruction sets meet. There the row stands only if the other state gives no other.
static bool hangs_on_thumb_state(const struct site *site, const struct cfi_row *row)
{
	enum {
		NEARBY = 32
	};
	struct symbol symbol;
	if (site->cpu->arch != ARCH_ARM || site->is_return || site->pc % 4 ||
	    binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site->pc, &symbol) ||
	    (arm_is_thumb(site->binary, site->pc - NEARBY) == site->is_thumb &&
	     arm_is_thumb(site->binary, site->pc + NEARBY) == site->is_thumb))
		return false;
	struct site other = *site;
	struct cfi_row its;
	other.is_thumb = !site->is_thumb;
	return row_from_epilogue(&other, true, &its) && !rows_have_same_frame(row, &its);
}

// `site` is set if there is a row.
static void find_row_of(struct module *module, struct pc_key place, struct site *site,
			struct found_row *found)
{
	found->kind = ROW_NONE;
	found->is_synthetic_return = found->has_no_frame_record = false;
	if (!site_of(module, place, site))
		return;
	if (place.is_second_try) {
		if (find_second_row(site, &found->row) || row_from_prologue(site, &found->row))
			found->kind = ROW_GUESSED;
		return;
	}
	find_row(site, found);
	allow_for_fibers(site, found);
	if ((found->kind == ROW_SURE || found->kind == ROW_GUESSED) &&
	    hangs_on_thumb_state(site, &found->row))
		found->kind = ROW_NONE;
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

static inline struct cached_rule *find_rule(struct unwinder *unwinder, struct pc_key place)
{
	table_for_each_match(index, &unwinder->rule_table, hash_of(place))
		if (likely(is_same_place(&unwinder->rules.at[index].key, &place)))
			return &unwinder->rules.at[index];
	return NULL;
}

static struct cached_rule *add_rule(struct unwinder *unwinder, struct module *module,
				    struct pc_key place, struct cached_rule *spare)
{
	struct site site;
	struct found_row found;
	find_row_of(module, place, &site, &found);
	*spare = (struct cached_rule){ place, rule_of(cpu_of(place.arch), &site, &found) };
	if (found.kind == ROW_SURE && found.fde.end) {
		spare->function = found.fde.start;
		spare->function_size = MIN(found.fde.end - found.fde.start, UINT32_MAX);
	}
	spare->rests_on_guess = found.kind == ROW_GUESSED && found.row.rests_on_guess;
	uint32_t index =
		table_push(&unwinder->rule_table, hash_of(place), &unwinder->rules, *spare);
	return index == NONE ? spare : &unwinder->rules.at[index];
}

// Holds until the next call. It is `*spare` if memory ran out.
static inline struct cached_rule *load_rule(struct unwinder *unwinder, struct module *module,
					    struct pc_key place, struct cached_rule *spare)
{
	return find_rule(unwinder, place) ?: add_rule(unwinder, module, place, spare);
}

struct cached_rule *unwinder_load_rule(struct unwinder *unwinder, struct module *module,
				       struct pc_key place)
{
	struct cached_rule spare, *cached = load_rule(unwinder, module, place, &spare);
	return cached == &spare ? NULL : cached;
}

// With no witness, a rule stays on trial.
static inline struct step_rule tried_rule(struct unwinder *unwinder, struct module *module,
					  struct pc_key place, const struct witness *witness)
{
	struct step_rule rule;
	if (likely(shared_rules_find(unwinder->shared_rules, place, &rule)))
		return rule;
	struct cached_rule spare, *cached = load_rule(unwinder, module, place, &spare);
	if (cached->rule.is_on_trial && witness)
		unwinder_try_rule(unwinder, module, cached, *witness);
	if (!cached->rule.is_on_trial)
		shared_rules_add(unwinder->shared_rules, place, cached->rule);
	return cached->rule;
}

struct step_rule unwinder_rule_at(struct unwinder *unwinder, struct module *module,
				  struct pc_key place)
{
	return tried_rule(unwinder, module, place, NULL);
}

// Most changes to an address space move no code, so an entry from an older version often needs only
// a new tag.
__attribute__((always_inline)) inline struct step_rule
unwinder_step_at(struct unwinder *unwinder, const struct cached_mapping *mapping,
		 struct pc_key place, uint64_t pc, uint32_t tag, struct witness witness)
{
	struct cached_step *slot = step_slot(unwinder, pc);
	bool is_timed = mapping == &unwinder->timed_mapping;
	if (slot->pc == pc && slot->offset == place.offset && slot->module == place.module &&
	    (slot->tag ^ tag) % TAG_VERSION_UNIT == 0) {
		slot->tag = is_timed ? slot->tag : tag;
		return slot->rule;
	}
	// A trial looks up another mapping, which may take the place of this one.
	struct step_rule rule = tried_rule(unwinder, mapping->module, place, &witness);
	if (!is_timed && rule.kind <= STEP_FROM_FP && !rule.is_guessed && !rule.is_on_trial &&
	    !rule.is_synthetic_return)
		*slot = (struct cached_step){ pc, place.offset, rule, place.module, tag };
	return rule;
}

bool unwinder_learn_step(struct unwinder *unwinder, const struct cpu *cpu, struct witness witness,
			 uint64_t pc, bool is_return)
{
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, witness.request->user, pc - is_return);
	if (!mapping || mapping->is_data || mapping == &unwinder->timed_mapping)
		return false;
	uint32_t tag = step_tag(cpu, witness.request->user, is_return);
	unwinder_step_at(unwinder, mapping, pc_key_of(cpu, mapping, pc, is_return), pc, tag,
			 witness);
	return step_slot(unwinder, pc)->pc == pc && step_slot(unwinder, pc)->tag == tag;
}

const struct found_row *unwinder_row_at(struct unwinder *unwinder, struct module *module,
					struct pc_key place)
{
	struct cached_row *cached = &unwinder->rows[hash_of(place) % ROW_CACHE_SIZE];
	if (!is_same_place(&cached->key, &place)) {
		struct site site;
		cached->key = place;
		find_row_of(module, place, &site, &cached->found);
	}
	return &cached->found;
}
