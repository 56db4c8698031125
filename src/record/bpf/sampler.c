#include "record/bpf/sampler.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/bpf/load.h"
#include "record/bpf/python.h"
#include "record/bpf/ring.h"
#include "record/perf/sampler.h"
#include "record/waits/sampler.h"

#define MAX_STACK_SIZE ((MAX_PIECES - 1) * PIECE_SIZE)
// The ring should hold the samples of this long. The ordinary ones take over while it is full.
#define WANTED_MILLISECONDS 50
#define USUAL_RING (8 * MIB)
// Sparse samples need less, though those of all CPUs may come at once.
#define SMALLEST_RING (2 * MIB)
#define SPARSE_BYTES_PER_CPU (256 * KIB)
#define LARGEST_RING (256 * MIB)
#define UNUSED_RING (64 * KIB) // This is a whole page on any CPU.
#define WAKE_AT MIB	       // This much is still in the cache when the reader gets to it.

#define FIRST_PID_NAMESPACE 0xeffffffc // This is its inode.

// It stands for each word of a page that could not be read. Zero would pass for the end of a stack.
#define UNREAD_WORD 0xbad

#define HEAD_SIZE offsetof(struct stack_sample, chain)

struct bpf_sampler {
	struct sampler sampler;
	// These are settled while the recording is opened.
	struct perf_filter filter;
	struct loaded_program program;
	struct program_settings settings;
	// The draining thread owns this.
	struct bpf_ring ring;
};

// A queued record is the head of the sample, a marker and the chain, any Python frames, and then
// the stack.
struct queued_sample {
	uint8_t head[HEAD_SIZE];
	uint64_t chain[];
};

static struct bpf_sampler *bpf_of(struct sampler *sampler)
{
	return container_of(sampler, struct bpf_sampler, sampler);
}

const struct loaded_program *bpf_program_in(const struct recorder *recorder,
					    const struct program_settings **settings)
{
	if (!recorder->perf_filter)
		return NULL;
	const struct bpf_sampler *bpf =
		container_of(recorder->perf_filter, struct bpf_sampler, filter);
	*settings = &bpf->settings;
	return &bpf->program;
}

static size_t ring_size_for(const struct request *request)
{
	uint64_t wanted = request_bytes_per_second(request) * WANTED_MILLISECONDS / 1000;
	uint64_t sparse = sysconf(_SC_NPROCESSORS_ONLN) * SPARSE_BYTES_PER_CPU;
	wanted = MAX(wanted, request_is_sparse(request) ? MIN(sparse, USUAL_RING) : USUAL_RING);
	size_t size = SMALLEST_RING;
	while (size < wanted && size < LARGEST_RING)
		size *= 2;
	return size;
}

static uint32_t max_stack_size_for(const struct request *request)
{
	if (request->flags & UNSPOOL_LIVE_FRAME_POINTERS)
		return 0;
	return request->stack_size ? request->stack_size : MAX_STACK_SIZE;
}

// The kernel writes to this map too, so it is changed a byte at a time, through a mapping.
static bool follow(struct perf_filter *filter, int32_t pid)
{
	const struct bpf_sampler *bpf = container_of(filter, struct bpf_sampler, filter);
	size_t page = sysconf(_SC_PAGESIZE), size = align_up(pid + 1, page);
	uint8_t *processes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf->program.processes, 0);
	if (processes == MAP_FAILED)
		return false;
	processes[pid] = bpf->sampler.recorder->request.flags & UNSPOOL_LIVE_FROM_EXEC
				 ? FOLLOW_FROM_EXEC
				 : FOLLOW_NOW;
	munmap(processes, size);
	return true;
}

// Frames are placed by the native stack's addresses, which only a dump gives.
static bool reads_python(const struct request *request)
{
	return !(request->flags & UNSPOOL_LIVE_NO_RUNTIMES) && max_stack_size_for(request);
}

// Returns NULL, or why this recording has to do without BPF.
static const char *prepare(struct bpf_sampler *bpf, const struct request *request)
{
	if (request->flags & UNSPOOL_LIVE_NO_BPF)
		return "BPF was turned off";
	struct stat namespace = { .st_ino = FIRST_PID_NAMESPACE }; // A kernel may have no others.
	stat("/proc/self/ns/pid", &namespace);
	size_t ring_size = max_stack_size_for(request) ? ring_size_for(request) : UNUSED_RING;
	struct program_settings settings = {
		.wake_at = WAKE_AT,
		.max_stack_size = max_stack_size_for(request),
		.pid_namespace = namespace.st_ino == FIRST_PID_NAMESPACE ? 0 : namespace.st_ino,
		.is_selective = request->pids.count > 0,
		.reads_python = reads_python(request),
	};
	bpf->settings = settings;
	const char *refusal = program_load(&bpf->program, &settings, ring_size);
	if (refusal)
		return refusal;
	bpf->filter = (struct perf_filter){ bpf->program.sample_program, settings.max_stack_size,
					    follow };
	if (!bpf_ring_map(&bpf->ring, bpf->program.samples, ring_size))
		return "the buffer for BPF could not be mapped";
	return perf_takes_filter(&bpf->filter) ? NULL
					       : "the kernel refused to run BPF on a CPU's events";
}

static void close_sampler(struct sampler *sampler)
{
	struct bpf_sampler *bpf = bpf_of(sampler);
	bpf_ring_unmap(&bpf->ring);
	program_unload(&bpf->program);
	free(bpf);
}

static struct unspool_error *open_sampler(struct recorder *recorder, struct sampler **out)
{
	struct bpf_sampler *bpf = NEW(struct bpf_sampler);
	TRY_ALLOC(bpf);
	bpf->program = NOTHING_LOADED;
	const char *refusal = prepare(bpf, &recorder->request);
	input_add_fact(&recorder->input, "sampler", refusal ? "perf" : "bpf");
	input_add_fact(&recorder->input, "sampler_reason",
		       refusal ? refusal : "BPF is the default where it loads");
	if (refusal) {
		close_sampler(&bpf->sampler);
		return NULL;
	}
	*out = &bpf->sampler;
	recorder->perf_filter = &bpf->filter;
	recorder->input.lists_python_frames = reads_python(&recorder->request);
	return drain_watch(&recorder->drain, bpf->program.samples);
}

// The processes that were asked for by number have their frames from the very first sample.
static void start(struct sampler *sampler)
{
	const struct request *request = &sampler->recorder->request;
	vec_for_each(pid, &request->pids)
		if (reads_python(request))
			watch_if_running_python(&bpf_of(sampler)->program, *pid);
}

static void see_map(struct sampler *sampler, int32_t pid, const struct map *map)
{
	if (reads_python(&sampler->recorder->request))
		watch_if_python(&bpf_of(sampler)->program, pid, map);
}

static size_t chain_size_of(const struct stack_sample *sample)
{
	return MAX(sample->chain_size, 0);
}

static bool list(struct sampler *sampler, uint64_t latest, struct listed_records *records)
{
	struct bpf_ring *ring = &bpf_of(sampler)->ring;
	uint64_t produced = bpf_ring_produced(ring), start, end;
	for (; bpf_ring_peek(ring, produced, &start, &end); ring->listed = end) {
		struct stack_sample sample;
		bpf_ring_copy(ring, start, &sample, offsetof(struct stack_sample, registers));
		if (sample.time > latest)
			break;
		size_t size = HEAD_SIZE + sizeof(uint64_t) + chain_size_of(&sample) +
			      sample.python_size + sample.stack_size;
		if (!vec_push(records,
			      (struct listed_record){ sample.time, size, .position = start }))
			return false;
	}
	return true;
}

static void mark_as_unread(uint8_t *at, size_t size)
{
	const uint64_t word = UNREAD_WORD;
	memset(at, 0, size);
	for (size_t i = size % sizeof word; i < size; i += sizeof word)
		memcpy(at + i, &word, sizeof word);
}

static void copy_stack(const struct bpf_ring *ring, uint64_t pieces,
		       const struct stack_sample *sample, uint8_t *to)
{
	size_t size = sample->stack_size;
	size_t first = MIN(size, PIECE_SIZE - sample->registers[REGISTER_SP] % PIECE_SIZE);
	bpf_ring_copy(ring, pieces, to, first);
	bpf_ring_copy(ring, pieces + PIECE_SIZE, to + first, size - first);
	// The last piece was read, or there would be no record.
	for (size_t i = 0, at = 0, end = first; end < size; i++, at = end, end += PIECE_SIZE)
		if (sample->is_unread[i])
			mark_as_unread(to + at, end - at);
}

static void copy(struct sampler *sampler, const struct listed_record *listed,
		 struct queued_record *queued)
{
	const struct bpf_ring *ring = &bpf_of(sampler)->ring;
	struct queued_sample *to = (struct queued_sample *)queued->at;
	const struct stack_sample *sample = (const struct stack_sample *)to->head;
	bpf_ring_copy(ring, listed->position, to->head, HEAD_SIZE);
	to->chain[0] = CHAIN_KERNEL;
	bpf_ring_copy(ring, listed->position + HEAD_SIZE, to->chain + 1, chain_size_of(sample));
	uint8_t *python = (uint8_t *)(to->chain + 1) + chain_size_of(sample);
	uint64_t pieces = listed->position + sizeof *sample;
	uint64_t stack_pieces = pieces_for(sample->registers[REGISTER_SP], sample->stack_size);
	bpf_ring_copy(ring, pieces + stack_pieces * PIECE_SIZE, python, sample->python_size);
	copy_stack(ring, pieces, sample, python + sample->python_size);
}

static void release(struct sampler *sampler)
{
	bpf_ring_release(&bpf_of(sampler)->ring);
}

// On AArch64 the two orders are the same.
void bpf_reorder_registers(__u64 *registers)
{
	// These are AX, BX, CX, DX, SI, DI, BP, SP, IP, FLAGS, CS, SS and R8 to R15.
	static const uint8_t x86_64_order[] = { 10, 5,	11, 12, 13, 14, 4, 19, 16, 18,
						17, 20, 9,  8,	7,  6,	3, 2,  1,  0 };
	if (arch_of_host() != ARCH_X86_64)
		return;
	__u64 given[REGISTER_COUNT];
	memcpy(given, registers, sizeof given);
	for (size_t i = 0; i < ARRAY_SIZE(x86_64_order); i++)
		registers[i] = given[x86_64_order[i]];
}

static bool decode(struct sampler *sampler, const struct queued_record *record, struct arena *arena,
		   struct event *event)
{
	(void)arena;
	struct queued_sample *queued = (struct queued_sample *)record->at;
	struct stack_sample *sample = (struct stack_sample *)queued->head;
	size_t depth = chain_size_of(sample) / sizeof(uint64_t);
	// Some kernels start the chain with the marker themselves.
	bool needs_marker = depth && queued->chain[1] != CHAIN_KERNEL;
	const uint8_t *python = (const uint8_t *)(queued->chain + 1 + depth);
	bpf_reorder_registers(sample->registers);
	event_start(event, EVENT_SAMPLE);
	event->time = sample->time;
	event->pid = (int32_t)sample->pid;
	event->tid = (int32_t)sample->tid;
	event->cpu = (int32_t)sample->cpu;
	event->sample = (struct sample){
		.mode = sample->is_in_kernel ? MODE_KERNEL : MODE_USER,
		.flags = SAMPLE_HAS_IP | SAMPLE_WANTS_UNWINDING,
		.depth_limit = DEFAULT_MAX_STACK,
		.ip = sample->ip,
		.weight = sample->period,
		.chain = queued->chain + !needs_marker,
		.chain_length = depth + needs_marker,
		.registers = (const unaligned_u64 *)sample->registers,
		.stack = { python + sample->python_size, sample->stack_size },
		.runtime_frames = { python, sample->python_size },
	};
	if (sample->event_id & WAIT_RECORD_MARK) {
		waits_adopt_sample(sampler->recorder, sample, event);
		return true;
	}
	return perf_adopt_sample(perf_sampler_in(sampler->recorder), sample->event_id, event);
}

const struct sampler_type bpf_sampler_type = {
	.open = open_sampler,
	.start = start,
	.see_map = see_map,
	.list = list,
	.copy = copy,
	.release = release,
	.decode = decode,
	.close = close_sampler,
};
