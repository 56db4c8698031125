// Who is running at the decoder's place in the trace, and so which code it sees.
#include "base/sorted.h"
#include "pt/decode/flow.h"

// How far the time at a switch may be behind its record, in nanoseconds.
#define MAX_SWITCH_LAG 100000

static uint64_t sideband_time(const struct flow *flow)
{
	const struct trace_setup *setup = &flow->trace->setup;
	return setup->is_timeless || !flow->clock.now ? TIME_UNKNOWN
						      : trace_time(setup, flow->clock.now);
}

static size_t version_until(const struct program *program, uint64_t time, uint64_t *until)
{
	size_t version = program_version_at(program, time);
	if (version + 1 < program->versions.count)
		*until = MIN(*until, program->versions.at[version + 1].since);
	return version;
}

static void update_view(struct flow *flow)
{
	const struct sideband *sideband = &flow->trace->sideband;
	struct code_view *view = &flow->view;
	uint64_t time = sideband_time(flow), until = UINT64_MAX;
	uint32_t generation = vec_count_up_to(&sideband->patches, time);
	if (generation < sideband->patches.count)
		until = sideband->patches.at[generation].time;
	const struct program *program =
		(flow->thread ? flow->thread : sideband->default_thread)->program;
	if (generation != view->generation || program != view->program)
		flow_forget_blocks(flow);
	view->generation = generation;
	view->program = program;
	view->version = version_until(view->program, time, &until);
	view->everywhere_version = version_until(sideband->everywhere, time, &until);
	flow->view_until = time == TIME_UNKNOWN ? 0 : until;
	flow->view_key = (struct view_key){ &program->versions.at[view->version],
					    view->everywhere_version, generation };
}

void context_start(struct flow *flow)
{
	const struct trace *trace = flow->trace;
	const struct sideband *sideband = &trace->sideband;
	flow->cr3 = flow->next_cr3 = CR3_UNKNOWN;
	if (trace->setup.is_per_cpu)
		flow->turns = sideband_cpu(sideband, flow->stream->cpu);
	if (flow->stream->tid != -1)
		flow->own_thread = sideband_find_thread(sideband, flow->stream->tid);
	if (!flow->own_thread)
		flow->own_thread = sideband->default_thread;
	update_view(flow);
}

void context_follow_time(struct flow *flow)
{
	if (flow->view_until != UINT64_MAX && !flow->trace->setup.is_timeless &&
	    sideband_time(flow) >= flow->view_until)
		update_view(flow);
}

static const struct traced_thread *thread_by_cr3(struct flow *flow)
{
	const struct trace *trace = flow->trace;
	flow->has_unknown_cr3 = false;
	if (flow->cr3 == CR3_UNKNOWN)
		return trace->sideband.default_thread;
	if (flow->cr3 == trace->kernel_cr3)
		return trace->kernel_thread;
	const struct traced_thread *owner =
		sideband_cr3_owner(&trace->sideband, flow->cr3, flow->clock.now);
	flow->has_unknown_cr3 = !owner && trace->sideband.owners.count;
	return owner		       ? owner
	       : flow->has_unknown_cr3 ? trace->sideband.threads.at[0]
				       : trace->sideband.default_thread;
}

static const struct traced_thread *thread_by_time(struct flow *flow, enum arrival arrival,
						  uint64_t address)
{
	const struct cpu_turns *cpu = flow->turns;
	uint64_t time = sideband_time(flow);
	if (!cpu)
		return thread_running(flow->own_thread, time, address);
	size_t turn = time == TIME_UNKNOWN ? 0 : MAX(turn_at(cpu, time), flow->least_turn);
	if (arrival == ARRIVAL_SWITCH && turn + 1 < cpu->turns.count && flow->thread &&
	    cpu->turns.at[turn].thread->tid == flow->thread->tid &&
	    cpu->turns.at[turn + 1].since - time < MAX_SWITCH_LAG)
		flow->least_turn = ++turn;
	return thread_running(cpu->turns.at[turn].thread, time, address);
}

// A switch is recorded some way before the kernel carries it out, so at a sync point inside the
// kernel the time does not settle who runs.
static void choose_thread(struct flow *flow, enum arrival arrival, uint64_t address)
{
	bool is_guess =
		arrival == ARRIVAL_SYNC && is_kernel_address(address) && !flow->trace->is_bare;
	const struct traced_thread *thread =
		flow->trace->is_bare ? thread_by_cr3(flow) : thread_by_time(flow, arrival, address);
	if (thread != flow->thread || arrival != ARRIVAL_BRANCH)
		flow_note(flow, is_guess ? NOTE_LIKELY_THREAD : NOTE_THREAD, thread->number);
	if (thread != flow->thread && flow->lacks_returns)
		flow->return_count = 0;
	flow->thread = thread;
}

void context_arrive(struct flow *flow, enum arrival arrival, uint64_t address)
{
	if (likely(context_stays(flow, arrival)))
		return;
	bool has_new_cr3 = flow->next_cr3 != flow->cr3;
	flow->view.mode = flow->next_mode;
	flow->is_guest = flow->next_is_guest;
	flow->cr3 = flow->next_cr3;
	if (has_new_cr3)
		flow_note(flow, NOTE_CR3, flow->cr3);
	if (arrival != ARRIVAL_BRANCH || (has_new_cr3 && flow->trace->is_bare))
		choose_thread(flow, arrival, address);
	update_view(flow);
}
