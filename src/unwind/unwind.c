// Joins the parts of a sample's stack.
#include "base/limits.h"
#include "machine/placement.h"
#include "unwind/walk.h"

struct unwinder *unwinder_new(const struct origin *origin)
{
	struct unwinder *unwinder = NEW(struct unwinder);
	if (unwinder)
		unwinder->origin = origin;
	return unwinder;
}

void unwinder_share_rules(struct unwinder *unwinder, struct shared_rules *shared)
{
	unwinder->shared_rules = shared;
}

static void free_caches(struct unwinder *unwinder)
{
	vec_free(&unwinder->rules);
	table_free(&unwinder->rule_table);
	depths_free(&unwinder->depths);
	vec_free(&unwinder->all_links);
	table_free(&unwinder->link_table);
	vec_free(&unwinder->mends);
	vec_free(&unwinder->pending_mends);
	table_free(&unwinder->mend_table);
}

void unwinder_forget(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	const struct origin *origin = unwinder->origin;
	struct shared_rules *shared = unwinder->shared_rules;
	free_caches(unwinder);
	memset(unwinder, 0, offsetof(struct unwinder, prefetched_walks));
	unwinder->origin = origin;
	unwinder->shared_rules = shared;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		free_caches(unwinder);
	free(unwinder);
}

static enum cpu_mode mode_after(uint64_t marker, enum cpu_mode before)
{
	switch (marker) {
	case CHAIN_KERNEL:
		return MODE_KERNEL;
	case CHAIN_USER:
		return MODE_USER;
	case CHAIN_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case CHAIN_GUEST_USER:
		return MODE_GUEST_USER;
	case CHAIN_HYPERVISOR:
		return MODE_HYPERVISOR;
	default:
		return before;
	}
}

static bool is_user(enum cpu_mode mode)
{
	return mode == MODE_USER || mode == MODE_GUEST_USER;
}

// Where the addresses of one mode are looked up.
struct side {
	struct space space;
	uint32_t unknown_module;
};

// The request has the spaces of the machine that the sample was taken in, and of no other.
static inline struct side side_of(const struct stack_request *request, enum cpu_mode mode)
{
	enum cpu_mode sampled = request->sample->mode;
	bool is_guest = mode == MODE_GUEST_USER || mode == MODE_GUEST_KERNEL;
	bool is_sampled_guest = sampled == MODE_GUEST_USER || sampled == MODE_GUEST_KERNEL;
	struct side side = { is_user(mode) ? request->user : request->kernel,
			     is_user(mode) ? MODULE_ID_UNKNOWN : MODULE_ID_UNKNOWN_KERNEL };
	if (mode == MODE_HYPERVISOR || is_guest != is_sampled_guest)
		side.space = (struct space){ 0 };
	return side;
}

static inline struct frame locate(struct unwinder *unwinder, struct side side, uint64_t address,
				  uint32_t flags)
{
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, side.space, address - (flags & FRAME_RETURN));
	return frame_in(mapping, address, flags, side.unknown_module);
}

// The same, for the loop over every address. gcc builds a returned frame in memory, and its copy of
// that then waits for the stores, which took half of all the time that a chain costs.
static inline void locate_into(struct frame *frame, struct unwinder *unwinder, struct side side,
			       uint64_t address, uint32_t flags)
{
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, side.space, address - (flags & FRAME_RETURN));
	frame->address = address;
	frame->offset = likely(mapping) ? address + mapping->to_offset : address;
	frame->module = likely(mapping) ? mapping->module_id : side.unknown_module;
	frame->flags = flags;
}

struct chain_summary {
	size_t addresses; // in all of it, as the recorder counts against its limit
	enum cpu_mode first_mode;
	bool has_user_part;
	size_t user_start; // in the frames
};

// `frames` has room for all of the chain.
static struct chain_summary add_chain(struct unwinder *unwinder,
				      const struct stack_request *request, bool with_user_part,
				      struct frame_list *frames)
{
	const struct sample *sample = request->sample;
	struct chain_summary summary = { .first_mode = sample->mode };
	struct frame *first = frames->at + frames->count, *next = first;
	enum cpu_mode mode = sample->mode;
	const unaligned_u64 *chain = sample->chain;
	size_t length = MIN(sample->chain_length, LIMIT_STACK_DEPTH);
	for (size_t i = 0; i < length;) {
		if (chain[i] >= CHAIN_FIRST_MARKER) {
			mode = mode_after(chain[i++], mode);
			continue;
		}
		if (mode == MODE_USER && !with_user_part)
			break;
		struct side side = side_of(request, mode);
		uint32_t later =
			mode == MODE_USER && sample->flags & SAMPLE_CALL_SITES ? 0 : FRAME_RETURN;
		summary.first_mode = next == first ? mode : summary.first_mode;
		if (mode == MODE_USER && !summary.has_user_part) {
			summary.has_user_part = true;
			summary.user_start = next - frames->at;
		}
		for (uint32_t flags = 0; i < length && chain[i] < CHAIN_FIRST_MARKER;
		     i++, flags = later) {
			summary.addresses++;
			if (likely(chain[i])) // a zero is what the outermost frame holds
				locate_into(next++, unwinder, side, chain[i], flags);
		}
	}
	frames->count = next - frames->at;
	return summary;
}

// The kernel follows frame records, so it misses the caller of a function that has made none. For
// that, perf records the link register on AArch64. It may also leave return addresses signed.
static void mend_aarch64_chain(struct unwinder *unwinder, const struct stack_request *request,
			       size_t leaf, struct frame_list *frames)
{
	const struct cpu *cpu = &cpu_aarch64;
	const struct sample *sample = request->sample;
	struct side side = side_of(request, MODE_USER);
	uint64_t mask = pointer_mask_of(cpu, request->user), link;
	if (sample->flags & (SAMPLE_32_BIT | SAMPLE_CALL_SITES) || leaf == frames->count)
		return;
	for (struct frame *frame = &frames->at[leaf + 1]; frame < frames->at + frames->count;
	     frame++)
		if (frame->address & ~mask && frame->flags & FRAME_RETURN)
			*frame = locate(unwinder, side, frame->address & mask, FRAME_RETURN);
	uint64_t pc = frames->at[leaf].address;
	const struct cached_mapping *mapping = unwinder_mapping(unwinder, side.space, pc);
	if (!mapping || !sampled_register(sample, cpu->perf_link, &link) || !(link & mask) ||
	    !unwinder_rule_at(unwinder, mapping->module, pc_key_of(cpu, mapping, pc, false))
		     .has_no_frame_record)
		return;
	struct frame *caller = &frames->at[leaf + 1];
	memmove(caller + 1, caller, (frames->count++ - leaf - 1) * sizeof *caller);
	*caller = locate(unwinder, side, link & mask, FRAME_RETURN);
}

// A precise event says where it really happened, which is a little before where it interrupted.
static void put_sampled_instruction_first(struct unwinder *unwinder,
					  const struct stack_request *request, size_t first,
					  enum cpu_mode first_mode, struct frame_list *frames)
{
	const struct sample *sample = request->sample;
	bool is_empty = frames->count == first;
	if (!(sample->flags & SAMPLE_HAS_IP) ||
	    (!is_empty && frames->at[first].address == sample->ip))
		return;
	bool is_missing = is_empty || (is_user(first_mode) && !is_user(sample->mode));
	if (is_missing ? !vec_reserve(frames, 1) : first_mode != sample->mode || !sample->ip)
		return;
	struct frame *leaf = &frames->at[first];
	if (is_missing)
		memmove(leaf + 1, leaf, (frames->count++ - first) * sizeof *leaf);
	*leaf = locate(unwinder, side_of(request, sample->mode), sample->ip, 0);
}

static enum stack_end end_of_chain(const struct sample *sample, struct chain_summary chain)
{
	bool is_at_limit = sample->depth_limit && chain.addresses == sample->depth_limit;
	if (is_at_limit || sample->flags & SAMPLE_CHAIN_CUT ||
	    sample->chain_length > LIMIT_STACK_DEPTH)
		return END_DEPTH_LIMIT;
	if (sample->flags & SAMPLE_USER_PART_LOST)
		return END_STACK_UNREADABLE;
	if (chain.has_user_part || !(sample->flags & SAMPLE_WANTS_UNWINDING))
		return chain.addresses ? END_RECORDED : END_NO_STACK;
	if (sample->register_mask)
		return END_UNSUPPORTED_ARCH;
	return sample->mode == MODE_USER ? END_STACK_UNREADABLE : END_KERNEL;
}

// Another program unwound the chain from a dump. It is whole only if it ends at an entry point,
// which we cannot tell without the binary.
static enum stack_end end_of_unwound_chain(struct unwinder *unwinder,
					   const struct stack_request *request,
					   const struct frame *outermost)
{
	bool is_return = outermost->flags & FRAME_RETURN;
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, request->user, outermost->address - is_return);
	struct binary *binary = mapping && mapping->module->kind != MODULE_ANONYMOUS
					? module_binary(mapping->module)
					: NULL;
	const struct cpu *cpu = binary ? cpu_of(binary_elf(binary)->arch) : NULL;
	if (!cpu)
		return END_RECORDED;
	struct pc_key place = pc_key_of(cpu, mapping, outermost->address, is_return);
	return unwinder_rule_at(unwinder, mapping->module, place).kind == STEP_OUTERMOST
		       ? END_RECORDED
		       : END_UNEXPLAINED;
}

// Chains from the library's caller, or from other tools' text, may have been made in any way.
static bool follows_x86_frame_pointers(const struct origin *origin)
{
	return (origin->arch == ARCH_X86_64 || origin->arch == ARCH_I386) &&
	       origin->recorder != RECORDER_UNKNOWN && !origin->has_whole_chains &&
	       !origin->has_finished_chains;
}

static enum stack_end mend_x86_chain(struct unwinder *unwinder, const struct stack_request *request,
				     size_t first, struct chain_summary chain, enum stack_end end,
				     struct frame_list *frames)
{
	const struct sample *sample = request->sample;
	if (chain.has_user_part && !request->is_in_exec &&
	    !(sample->flags & (SAMPLE_CALL_SITES | SAMPLE_STACK_FULL)) &&
	    !mend_user_chain(unwinder, side_of(request, MODE_USER).space, chain.user_start,
			     frames) &&
	    end == END_RECORDED)
		end = END_NO_FRAME_POINTER;
	if (chain.first_mode == MODE_KERNEL && frames->count > first &&
	    !unwinder->origin->is_freebsd)
		mend_kernel_chain(unwinder, side_of(request, MODE_KERNEL).space, first, frames);
	return end;
}

static bool has_user_chain(const struct sample *sample)
{
	for (size_t i = 0; i + 2 < sample->chain_length; i++)
		if (sample->chain[i] == CHAIN_USER)
			return true;
	return false;
}

// The CPU to unwind the sample's user stack as; NULL if its chain is all that we can go by.
static const struct cpu *cpu_to_unwind(const struct unwinder *unwinder, const struct sample *sample)
{
	if (!(sample->flags & SAMPLE_WANTS_UNWINDING) || !sample->register_mask ||
	    (sample->mode != MODE_USER && sample->mode != MODE_KERNEL) ||
	    (!sample->stack.size && has_user_chain(sample)))
		return NULL;
	return cpu_of_sample(sample, unwinder->origin->arch);
}

enum stack_end unwind_sample(struct unwinder *unwinder, const struct stack_request *request,
			     struct frame_list *frames)
{
	const struct sample *sample = request->sample;
	const struct cpu *cpu = cpu_to_unwind(unwinder, sample);
	size_t first = frames->count;
	unwinder->time = request->time;
	if (!vec_reserve(frames, sample->chain_length + 1))
		return END_DEPTH_LIMIT;
	struct chain_summary chain = add_chain(unwinder, request, !cpu, frames);
	if (frames->count == first)
		chain.first_mode = MODE_USER;
	if (unlikely(unwinder->origin->arch == ARCH_AARCH64) && chain.has_user_part)
		mend_aarch64_chain(unwinder, request, chain.user_start, frames);
	enum stack_end end =
		cpu ? walk_user_stack(unwinder, cpu, request, frames) : end_of_chain(sample, chain);
	if (unlikely(unwinder->origin->has_whole_chains) && end == END_RECORDED && !cpu)
		end = END_ENTRY;
	if (unlikely(end == END_RECORDED && sample->flags & SAMPLE_STACK_FULL) &&
	    !sample->register_mask && chain.has_user_part && frames->count > chain.user_start)
		end = end_of_unwound_chain(unwinder, request, vec_last(frames));
	if (chain.addresses && follows_x86_frame_pointers(unwinder->origin))
		end = mend_x86_chain(unwinder, request, first, chain, end, frames);
	put_sampled_instruction_first(unwinder, request, first, chain.first_mode, frames);
	return end;
}

struct frame unwind_data_address(struct unwinder *unwinder, const struct stack_request *request)
{
	uint64_t address = request->sample->data_address, offset;
	const struct module *owner = placement_of_data(request->user, address, &offset);
	if (owner)
		return (struct frame){ address, offset, owner->id, FRAME_DATA };
	struct side user = { request->user, MODULE_ID_UNKNOWN };
	struct side kernel = { request->kernel, MODULE_ID_UNKNOWN_KERNEL };
	return locate(unwinder, (int64_t)address < 0 ? kernel : user, address, FRAME_DATA);
}
