// A whole analysis tool: the samples in and below a function, by its caller.
// usage: callers FILE FUNCTION
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unspool/unspool.h>

#define MOST_CALLERS 1000

struct tally {
	const char *function, *callers[MOST_CALLERS];
	uint64_t weights[MOST_CALLERS];
	size_t count;
};

static int on_sample(void *context, const struct unspool_sample *sample)
{
	struct tally *tally = (struct tally *)context;
	size_t depth = 1, i = 0;
	while (depth < sample->frame_count &&
	       strcmp(sample->frames[depth - 1]->name, tally->function) != 0)
		depth++;
	if (depth >= sample->frame_count)
		return 0;
	const char *caller = sample->frames[depth]->name; // lives until unspool_close()
	while (i < tally->count && strcmp(tally->callers[i], caller) != 0)
		i++;
	if (i == MOST_CALLERS)
		return 1;
	tally->count += i == tally->count;
	tally->callers[i] = caller;
	tally->weights[i] += sample->weight;
	return 0;
}

int main(int argc, char **argv)
{
	static struct tally tally;
	static struct unspool_open_opts open_opts;
	static struct unspool_read_opts read_opts;
	if (argc != 3) {
		fprintf(stderr, "usage: %s FILE FUNCTION\n", argv[0]);
		return 2;
	}
	tally.function = argv[2];
	open_opts.size = sizeof open_opts;
	open_opts.flags = UNSPOOL_ONLY_USER | UNSPOOL_WEIGHT_SAMPLES;
	read_opts.size = sizeof read_opts;
	read_opts.sample = on_sample;
	read_opts.context = &tally;

	struct unspool_recording *recording;
	struct unspool_error *error = unspool_open(argv[1], &open_opts, &recording);
	if (!error)
		error = unspool_read(recording, &read_opts);
	for (size_t i = 0; i < tally.count; i++)
		printf("%s %" PRIu64 "\n", tally.callers[i], tally.weights[i]);
	if (error)
		fprintf(stderr, "%s\n", unspool_error_message(error));
	int status = error ? 1 : 0;
	unspool_error_free(error);
	unspool_close(recording);
	return status;
}
