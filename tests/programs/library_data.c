// Drives the library's calls for shared reads, profiles as data, own samples and cancelling.
// usage: library_data MODE ARGUMENT...
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <asm/perf_regs.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unspool/unspool.h>

#define OPTIONS(type, ...) (&(struct type){ sizeof(struct type), __VA_ARGS__ })
#define MAX_OUTPUTS 32

static struct unspool_recording *recording;

static void must(struct unspool_error *error)
{
	if (error) {
		puts(unspool_error_message(error));
		exit(0);
	}
}

static void fails(struct unspool_error *error, enum unspool_error_code code, int number)
{
	assert(error && unspool_error_code(error) == code && unspool_error_errno(error) == number);
	unspool_error_free(error);
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static void print_frame(FILE *out, const struct unspool_frame *frame)
{
	fprintf(out, "\t%s|%s|%s:%u", frame->name, or_dash(frame->build_id), or_dash(frame->file),
		frame->line);
}

static void print_labels(FILE *out, const struct unspool_label *labels, size_t count)
{
	fputs("\t", out);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s=%s,", labels[i].key, labels[i].value);
}

static const char *first_name; // It has to outlive the read.

static int print_sample(void *out, const struct unspool_sample *sample)
{
	fprintf(out, "sample\t%u\t%" PRIu64 "\t%" PRIu64, sample->stack_id, sample->count,
		sample->weight);
	print_labels(out, sample->labels, sample->label_count);
	for (size_t i = 0; i < sample->frame_count; i++)
		print_frame(out, sample->frames[i]);
	fputs("\n", out);
	first_name = first_name ? first_name : sample->frames[0]->name;
	return 0;
}

static void print_event(FILE *out, const struct unspool_profile *profile,
			const struct unspool_event *event)
{
	fprintf(out, "event\t%s\t%" PRIu64 "\t%" PRIu64 "\t%u\n", event->name, event->samples,
		event->weight, event->unit);
	for (size_t i = 0; i < event->stack_count; i++) {
		const struct unspool_stack_sum *sum = event->stacks[i];
		fprintf(out, "stack\t%u\t%" PRIu64 "\t%" PRIu64, sum->stack_id, sum->samples,
			sum->weight);
		print_labels(out, sum->labels, sum->label_count);
		for (const struct unspool_node *node = profile->nodes[sum->stack_id]; node;
		     node = node->caller) {
			for (size_t j = 0; node->caller && j < node->frame_count; j++) {
				assert(node->frames[j]->name ==
				       profile->functions[node->functions[j]]->name);
				print_frame(out, node->frames[j]);
			}
		}
		fputs("\n", out);
		assert(sum->thread < profile->thread_count);
	}
	for (size_t i = 0; i < event->function_count; i++)
		fprintf(out, "function\t%s\t%" PRIu64 "\t%" PRIu64 "\n",
			profile->functions[event->functions[i]->function]->name,
			event->functions[i]->self, event->functions[i]->total);
}

static void print_profile(FILE *out, const struct unspool_profile *profile)
{
	for (size_t i = 0; i < profile->event_count; i++)
		print_event(out, profile, profile->events[i]);
	for (size_t i = 0; i < profile->thread_count; i++)
		fprintf(out, "thread\t%s\t%d\n", profile->threads[i]->comm,
			profile->threads[i]->tid);
	for (size_t i = 0; i < profile->finding_count; i++)
		fprintf(out, "finding\t%s\t%" PRIu64 "\t%s\n", profile->findings[i]->cause,
			profile->findings[i]->samples, profile->findings[i]->fix);
	fprintf(out, "trust\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", profile->trust->samples,
		profile->trust->whole, profile->trust->named);
}

// `what` is a call's name or an export format, perhaps with a colon and an argument.
static struct unspool_error *ask_for(const char *what, FILE *out,
				     const struct unspool_profile **profile)
{
	const char *argument = strchr(what, ':') ? strchr(what, ':') + 1 : NULL;
	if (strstr(what, "report"))
		return unspool_report(recording, OPTIONS(unspool_report_opts, .sort = argument),
				      out);
	if (strstr(what, "script"))
		return unspool_script(recording, OPTIONS(unspool_script_opts, .fields = argument),
				      out);
	if (strstr(what, "annotate"))
		return unspool_annotate(recording, argument, NULL, out);
	if (strstr(what, "doctor"))
		return unspool_doctor(recording, NULL, out);
	if (strstr(what, "info"))
		return unspool_info(recording, NULL, out);
	if (strstr(what, "pack"))
		return unspool_pack(recording, NULL, out);
	if (strstr(what, "profile"))
		return unspool_read_profile(recording, NULL, profile);
	if (strstr(what, "samples"))
		return unspool_read(recording, OPTIONS(unspool_read_opts, .sample = print_sample,
						       .context = out));
	return unspool_export(recording, OPTIONS(unspool_export_opts, what), out);
}

// Each goes to a file of its own name.
static void write_outputs(char **names)
{
	FILE *files[MAX_OUTPUTS];
	const struct unspool_profile *profiles[MAX_OUTPUTS] = { 0 };
	if (names[1])
		unspool_gather(recording);
	for (int i = 0; names[i]; i++)
		must(ask_for(names[i], files[i] = fopen(names[i], "w"), &profiles[i]));
	if (names[1])
		must(unspool_run(recording));
	for (int i = 0; names[i]; i++) {
		if (profiles[i])
			print_profile(files[i], profiles[i]);
		fclose(files[i]);
	}
	if (first_name)
		printf("first %s\n", first_name);
}

#ifdef __x86_64__
static __attribute__((noinline)) void sample_self(const struct unspool_maps *maps, const char *top)
{
	ucontext_t now;
	getcontext(&now);
	const greg_t *state = now.uc_mcontext.gregs;
	uint64_t registers[] = { state[REG_RBP], state[REG_RSP], state[REG_RIP] };
	size_t size = (uintptr_t)top - registers[1];
	struct unspool_snapshot snapshot = {
		sizeof snapshot,
		.register_mask = 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP,
		registers,
		top - size,
		size,
	};
	struct unspool_own_sample sample = { sizeof sample, .time = 10,	  .pid = 7,
					     .comm = "own", .maps = maps, &snapshot };
	must(unspool_add_sample(recording, &sample));
	snapshot.stack_size = 8;
	sample.weight = 5;
	must(unspool_add_sample(recording, &sample));
}
#else
#define sample_self(maps, top) (void)(top)
#endif

static __attribute__((noinline)) void add_own_samples(const char *top)
{
	struct unspool_unwinder *unwinder;
	struct unspool_maps *maps;
	must(unspool_unwinder_open(NULL, &unwinder));
	must(unspool_maps_open(unwinder, 0, &maps));
	must(unspool_maps_read_process(maps));
	sample_self(maps, top);
	uint64_t addresses[] = { (uintptr_t)print_sample, (uintptr_t)__builtin_return_address(0) };
	must(unspool_add_sample(recording, OPTIONS(unspool_own_sample, .time = 20, .weight = 7,
						   .pid = 7, .comm = "own", .maps = maps,
						   .addresses = addresses, .depth = 2)));
	unspool_maps_close(maps);
	unspool_unwinder_close(unwinder);

	char inner[] = "inner", value[] = "/a";
	const char *names[] = { inner, "outer" };
	struct unspool_label label = { "route", value };
	struct unspool_own_sample named = { sizeof named,   .time = 30, .count = 3,
					    .weight = 100,  .pid = 7,	.tid = 8,
					    .comm = "own",  &label,	1,
					    .names = names, .depth = 2 };
	must(unspool_add_sample(recording, &named));
	value[1] = 'b';
	must(unspool_add_sample(recording, &named));
	inner[0] = 'X';
	struct unspool_own_sample bad[] = { named, named, named, named, named };
	bad[0].time = 29;
	bad[1].unit = UNSPOOL_UNIT_BYTES;
	bad[2].addresses = addresses;
	bad[3].depth = 0;
	bad[4].labels = NULL;
	for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
		fails(unspool_add_sample(recording, &bad[i]), UNSPOOL_ERROR_USAGE, 0);
}

static void add_by_descriptor(const char *path)
{
	int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
	fcntl(fd, F_SETFL, O_NONBLOCK);
	must(unspool_add_fd(recording, fd, path));
	assert(close(fd) == 0);
}

static void add_from_memory(const char *path)
{
	int fd = open(path, O_RDONLY);
	size_t size = lseek(fd, 0, SEEK_END);
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	must(unspool_add_memory(recording, data, size, path));
	munmap(data, size);
	close(fd);
}

static void try_mistakes(const char *path)
{
	fails(unspool_report(recording, NULL, stdout), UNSPOOL_ERROR_USAGE, 0);
	fails(unspool_pack(recording, NULL, stdout), UNSPOOL_ERROR_USAGE, 0);
	unspool_stop(recording);
	struct unspool_recording *none;
	fails(unspool_open("missing", NULL, &none), UNSPOOL_ERROR_SYSTEM, ENOENT);
	fails(unspool_add_fd(recording, -1, NULL), UNSPOOL_ERROR_SYSTEM, EBADF);
	fails(unspool_add_memory(recording, NULL, 0, NULL), UNSPOOL_ERROR_INPUT, 0);
	must(unspool_add(recording, path));
	unspool_gather(recording);
	fails(unspool_diff(recording, recording, NULL, stdout, NULL), UNSPOOL_ERROR_USAGE, 0);
	FILE *full = fopen("/dev/full", "w");
	must(unspool_report(recording, NULL, full));
	fails(unspool_info(recording, NULL, full), UNSPOOL_ERROR_USAGE, 0);
	fails(unspool_run(recording), UNSPOOL_ERROR_SYSTEM, ENOSPC);
	fails(unspool_run(recording), UNSPOOL_ERROR_USAGE, 0);
	fclose(full);
}

static void cancel_at_stage(void *wanted, const char *stage, uint64_t done, uint64_t total)
{
	(void)done, (void)total;
	if (stage && wanted && strcmp(stage, wanted) == 0)
		raise(SIGUSR1);
}

static void on_signal(int number)
{
	(void)number;
	unspool_cancel(recording); // NOLINT(bugprone-signal-handler): it is safe in a handler
}

// Standard input is a pipe that stays open, so the reader blocks once it has emptied it.
static void *cancel_when_drained(void *unused)
{
	for (int left = 1; left; usleep(20000))
		ioctl(STDIN_FILENO, FIONREAD, &left);
	unspool_cancel(recording);
	return unused;
}

static void print_warning(void *context, const char *message)
{
	if (context)
		puts(message);
}

static void be_cancelled(const char *path)
{
	pthread_t thread;
	bool is_pipe = strcmp(path, "-") == 0;
	signal(SIGUSR1, on_signal);
	if (is_pipe)
		pthread_create(&thread, NULL, cancel_when_drained, NULL);
	struct unspool_error *error = unspool_add(recording, path);
	fails(error ? error : unspool_report(recording, NULL, stdout), UNSPOOL_ERROR_STOPPED,
	      ECANCELED);
	if (is_pipe)
		pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	bool cancels = strcmp(mode, "cancel") == 0;
	must(unspool_create(OPTIONS(unspool_open_opts, .comms = getenv("COMMS"),
				    .warning = print_warning, .progress = cancel_at_stage,
				    .context = cancels ? argv[3] : NULL),
			    &recording));
	if (cancels) {
		be_cancelled(argv[2]);
	} else if (strcmp(mode, "mistakes") == 0) {
		try_mistakes(argv[2]);
	} else {
		if (strcmp(mode, "own") == 0)
			add_own_samples((const char *)&argv[argc]);
		else if (strcmp(mode, "fd") == 0)
			add_by_descriptor(argv[2]);
		else if (strcmp(mode, "memory") == 0)
			add_from_memory(argv[2]);
		else
			must(unspool_add(recording, argv[2]));
		write_outputs(argv + 3);
	}
	unspool_close(recording);
	puts("done");
	return 0;
}
