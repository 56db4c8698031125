// One read gives a flame graph and the profile as data. Ctrl-C cancels it.
// usage: hottest RECORDING OUTPUT.svg
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unspool/unspool.h>

static struct unspool_recording *recording;

static void on_interrupt(int number)
{
	(void)number;
	unspool_cancel(recording); // NOLINT(bugprone-signal-handler): it is safe in a handler
}

static struct unspool_error *analyse(const char *path, FILE *svg,
				     const struct unspool_profile **profile)
{
	static const struct unspool_export_opts flame_graph = { sizeof flame_graph, "svg" };
	struct unspool_error *error = unspool_add(recording, path);
	unspool_gather(recording);
	if (!error)
		error = unspool_export(recording, &flame_graph, svg);
	if (!error)
		error = unspool_read_profile(recording, NULL, profile);
	return error ? error : unspool_run(recording);
}

static void print(const struct unspool_profile *profile)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct unspool_event *event = profile->events[i];
		for (size_t j = 0; j < event->function_count && j < 5; j++) {
			const struct unspool_function_sum *sum = event->functions[j];
			printf("%s %" PRIu64 " %s\n", event->name, sum->self_samples,
			       profile->functions[sum->function]->name);
		}
	}
	for (size_t i = 0; i < profile->finding_count; i++)
		printf("%s: %s\n", profile->findings[i]->title, profile->findings[i]->fix);
}

int main(int argc, char **argv)
{
	FILE *svg = argc == 3 ? fopen(argv[2], "wx") : NULL;
	if (!svg) {
		fprintf(stderr, "usage: %s RECORDING NEW-FILE.svg\n", argv[0]);
		return 2;
	}
	const struct unspool_profile *profile = NULL;
	struct unspool_error *error = unspool_create(NULL, &recording);
	if (!error) {
		signal(SIGINT, on_interrupt);
		error = analyse(argv[1], svg, &profile);
		signal(SIGINT, SIG_DFL);
	}
	if (error)
		fprintf(stderr, "%s\n", unspool_error_message(error));
	else
		print(profile);
	int status = fclose(svg) != 0 || error ? 1 : 0;
	unspool_error_free(error);
	unspool_close(recording);
	return status;
}
