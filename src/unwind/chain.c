// A recorder that follows x86 frame pointers skips the caller of each function that has no frame
// record: a leaf, a prologue or an epilogue, or code that was built without them. This finds those
// functions by their unwind rules, and puts in the caller or else a mark. A chain does not say how
// it was made, so one that has got past such a function by itself is left as it is.
#include "unwind/walk.h"

// These are the low bits of a `frameless`. The rest stand for its function.
enum {
	IS_FRAMELESS = 1,
	KEEPS_FRAME_POINTER = 2,
	ENDS_EARLY = 4,
};

// A frame of the chain, and its code.
struct link {
	struct module *module;
	struct pc_key place;
	struct site site;
};

static inline uint64_t key_of(const struct frame *frame)
{
	return (frame->offset << 1 | (frame->flags & FRAME_RETURN)) +
	       (frame->module + UINT64_C(1)) * (hash_key | 1);
}

// False unless we have the frame's code.
static bool load_link(struct unwinder *unwinder, struct space space, const struct frame *frame,
		      struct link *link)
{
	bool is_return = frame->flags & FRAME_RETURN;
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, space, frame->address - is_return);
	*link = (struct link){ mapping && !mapping->is_data ? mapping->module : NULL };
	// To look for a kernel's files is to wait for its list of symbols, which mostly makes them
	// needless. So only an image that the user gave is read.
	bool is_wanted = link->module && (!module_is_linux_kernel(link->module) ||
					  link->module->modules->given_vmlinux);
	struct binary *binary = is_wanted ? module_binary(link->module) : NULL;
	const struct cpu *cpu = binary ? cpu_of(binary_elf(binary)->arch) : NULL;
	if (!cpu || cpu_has_link(cpu))
		return false;
	link->place = (struct pc_key){ frame->offset, frame->module, cpu->arch, is_return };
	return site_of(link->module, link->place, &link->site);
}

// Go and OCaml keep records, though their rules go by the stack pointer.
static bool lacks_record(struct unwinder *unwinder, const struct link *link)
{
	const struct site *site = &link->site;
	struct function function;
	// Such a kernel unwinds itself by tables.
	if (link->module->is_kernel && elf_find_section(binary_elf(site->binary), ".orc_unwind"))
		return false;
	if (binary_is_in_plt(site->binary, site_instruction(site)))
		return true;
	// This settles most calls, and costs less than their rows.
	if (site->is_return && site_function(site, &function) &&
	    opens_with_record(site, function.entry.pc))
		return false;
	struct step_rule rule = unwinder_rule_at(unwinder, link->module, link->place);
	if (rule.kind != STEP_FROM_SP)
		return rule.kind == STEP_INTERPRET && rule.is_synthetic_return;
	if (rule.cfa_offset == site->cpu->word_size)
		return true;
	return site_function(site, &function) && !has_linked_record(site, &function);
}

static struct callee callee_at(const struct site *site)
{
	struct function function;
	struct symbol symbol;
	bool is_named =
		binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site_instruction(site), &symbol);
	return (struct callee){ site->binary,
				site_function(site, &function) ? function.entry.pc
				: is_named		       ? symbol.start
							       : 0,
				is_named ? symbol.name : NULL };
}

// A function that has saved the frame pointer may have put anything there, even a stale record.
static bool keeps_frame_pointer(struct unwinder *unwinder, const struct link *link)
{
	struct step_rule rule = unwinder_rule_at(unwinder, link->module, link->place);
	return !rule.fp_offset || rule.cfa_offset == link->site.cpu->word_size;
}

// Many calls of the one function ask the same of it.
static struct calls cached_calls(struct unwinder *unwinder, uint64_t modules,
				 const struct function *caller, const struct callee *callee)
{
	uint64_t key = hash_mix(hash_mix(modules, callee->start), caller->entry.pc) | 1;
	struct cached_calls *slot = &unwinder->calls[(key >> 1) % CALLS_CACHE_SIZE];
	if (slot->key != key)
		*slot = (struct cached_calls){ key, calls_of_callee(caller, callee) };
	return slot->calls;
}

// Only the C library's own code is called from where its threads start.
static bool starts_thread(struct unwinder *unwinder, const struct link *link,
			  const struct link *next)
{
	return next->module == link->module &&
	       unwinder_rule_at(unwinder, next->module, next->place).kind == STEP_OUTERMOST;
}

// `next` follows a call. If that is of the callee itself, nothing is missing unless it is
// recursive.
static void find_missing(struct unwinder *unwinder, const struct link *link,
			 const struct link *next, struct mend *mend)
{
	struct callee callee = callee_at(&link->site);
	struct function caller;
	mend->is_adjacent = starts_thread(unwinder, link, next);
	mend->has_gap = true;
	if (!called_function(&next->site, &callee, &caller))
		return;
	mend->is_beside_callee = caller.entry.binary != next->site.binary;
	const struct link *beside = mend->is_beside_callee ? link : next;
	struct calls calls = cached_calls(
		unwinder, hash_pair(link->place.module, beside->place.module), &caller, &callee);
	mend->has_gap = !calls.count || calls.has_other_way;
	if (!calls.count && caller.entry.binary == callee.binary &&
	    caller.entry.pc == callee.start) {
		*mend = (struct mend){ .is_adjacent = true };
		return;
	}
	mend->has_caller =
		calls.count || (!mend->is_beside_callee && keeps_frame_pointer(unwinder, link));
	mend->is_return = !mend->has_gap && calls.count == 1;
	mend->offset = beside->place.offset + (mend->is_return ? calls.last : caller.entry.pc) -
		       beside->site.pc;
}

// A next frame that follows no call is a stray word, or in a kernel an interrupted instruction.
static struct mend judge(struct unwinder *unwinder, struct space space, const struct link *link,
			 const struct frame *frame)
{
	struct mend mend = { 0 };
	struct link next;
	uint64_t target;
	if (!load_link(unwinder, space, frame, &next))
		mend.has_gap = next.module;
	else if (direct_call_before(&next.site, &target) ||
		 call_before(&next.site, &target) != FLOW_NOWHERE)
		find_missing(unwinder, link, &next, &mend);
	else
		mend.has_gap = is_synthetic_return_site(&next.site);
	return mend;
}

// Threads and programs start in code that has no frame pointer, and which calls through a pointer.
// So nearly every chain ends at such a call, and there nothing tells that it is short.
static bool ends_early(const struct link *link)
{
	uint64_t target;
	return link->site.is_return && direct_call_before(&link->site, &target);
}

// All that a mend depends on, of a frame that lacks a record; 0 if it has one, or we cannot tell.
static uint64_t judge_link(struct unwinder *unwinder, struct space space, const struct frame *frame)
{
	struct link link;
	struct function function;
	if (!load_link(unwinder, space, frame, &link) || !lacks_record(unwinder, &link))
		return 0;
	uint64_t start = site_function(&link.site, &function) ? function.entry.pc : link.site.pc;
	return hash_mix(hash_u64(start), frame->module) << 3 | IS_FRAMELESS |
	       (keeps_frame_pointer(unwinder, &link) ? KEEPS_FRAME_POINTER : 0) |
	       (ends_early(&link) ? ENDS_EARLY : 0);
}

static struct cached_link load_judged_link(struct unwinder *unwinder, struct space space,
					   const struct frame *frame)
{
	uint64_t key = key_of(frame), hash = hash_u64(key);
	// Stray words are without number, and so are the places of generated or missing code.
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, space, frame->address - (frame->flags & FRAME_RETURN));
	if (!mapping || mapping->is_data || mapping->module->kind == MODULE_ANONYMOUS ||
	    (mapping->module->kind == MODULE_FILE && !module_binary(mapping->module)))
		return (struct cached_link){ key };
	table_for_each_match(index, &unwinder->link_table, hash)
		if (unwinder->all_links.at[index].key == key)
			return unwinder->all_links.at[index];
	struct cached_link link = { key, judge_link(unwinder, space, frame) };
	(void)table_push(&unwinder->link_table, hash, &unwinder->all_links, link);
	return link;
}

static inline uint64_t frameless_of(struct unwinder *unwinder, struct space space,
				    const struct frame *frame)
{
	struct cached_link *slot =
		&unwinder->links[(frame->offset ^ frame->offset >> 12) % LINK_CACHE_SIZE];
	if (unlikely(slot->key != key_of(frame)))
		*slot = load_judged_link(unwinder, space, frame);
	return slot->frameless;
}

// For `frame` and the one after it.
static struct mend mend_for(struct unwinder *unwinder, struct space space,
			    const struct frame *frame, uint64_t frameless)
{
	if (frame[1].module <= MODULE_ID_UNKNOWN_KERNEL)
		return (struct mend){ 0 };
	struct cached_mend fresh = { frameless & ~ENDS_EARLY, key_of(frame + 1) };
	uint64_t hash = hash_mix(fresh.frameless, fresh.next_key);
	table_for_each_match(index, &unwinder->mend_table, hash)
		if (unwinder->mends.at[index].frameless == fresh.frameless &&
		    unwinder->mends.at[index].next_key == fresh.next_key)
			return unwinder->mends.at[index].mend;
	struct link link;
	if (load_link(unwinder, space, frame, &link))
		fresh.mend = judge(unwinder, space, &link, frame + 1);
	(void)table_push(&unwinder->mend_table, hash, &unwinder->mends, fresh);
	return fresh.mend;
}

// Puts frames in after the one at `index`.
static void apply(struct mend mend, size_t index, struct frame_list *frames)
{
	size_t added = mend.has_gap + mend.has_caller;
	if (!added || !vec_reserve(frames, added + 1))
		return;
	struct frame *at = &frames->at[index + 1], beside = at[-mend.is_beside_callee];
	memmove(at + added, at, (frames->count - index - 1) * sizeof *at);
	frames->count += added;
	if (mend.has_gap)
		*at++ = marker_frame(MARKER_SKIPPED);
	if (mend.has_caller)
		*at = (struct frame){ beside.address + mend.offset - beside.offset, mend.offset,
				      beside.module, mend.is_return ? FRAME_RETURN : FRAME_ENTRY };
}

bool mend_user_chain(struct unwinder *unwinder, struct space space, size_t first,
		     struct frame_list *frames)
{
	typeof(unwinder->pending_mends) *pending = &unwinder->pending_mends;
	bool is_short = false;
	pending->count = 0;
	for (size_t i = first; i < frames->count; i++) {
		uint64_t frameless = frameless_of(unwinder, space, &frames->at[i]);
		if (likely(!frameless))
			continue;
		if (i + 1 == frames->count) {
			is_short = frameless & ENDS_EARLY;
			break;
		}
		struct mend mend = mend_for(unwinder, space, &frames->at[i], frameless);
		if (mend.is_adjacent && frames->at[i].flags & FRAME_RETURN)
			return true;
		(void)vec_push(pending, (struct pending_mend){ i, mend });
	}
	for (size_t i = pending->count; i--;)
		apply(pending->at[i].mend, pending->at[i].index, frames);
	return !is_short;
}

// All of such a kernel's functions that make calls have records.
void mend_kernel_chain(struct unwinder *unwinder, struct space space, size_t first,
		       struct frame_list *frames)
{
	const struct frame *leaf = &frames->at[first];
	if (first + 1 == frames->count || !(leaf[1].flags & FRAME_RETURN))
		return;
	uint64_t frameless = frameless_of(unwinder, space, leaf);
	if (frameless)
		apply(mend_for(unwinder, space, leaf, frameless), first, frames);
}
