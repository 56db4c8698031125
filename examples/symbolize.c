// A program that prints its own stack, with inlined calls and source lines. Compile it with -g.
#include <execinfo.h>
#include <stdio.h>
#include <unspool/unspool.h>

#define MOST_FRAMES 64

static int print_place(void *context, const struct unspool_place *place)
{
	FILE *out = (FILE *)context;
	if (!place->frame_count)
		fprintf(out, "#%zu in %s\n", place->index, place->module ? place->module : "?");
	for (size_t i = 0; i < place->frame_count; i++) {
		const struct unspool_source_frame *frame = place->frames[i];
		fprintf(out, "#%zu %s at %s:%u%s\n", place->index, frame->name ? frame->name : "?",
			frame->file ? frame->file : "?", frame->line,
			i + 1 < place->frame_count ? " (inlined)" : "");
	}
	return 0;
}

__attribute__((noinline)) static int print_stack(void)
{
	void *returns[MOST_FRAMES];
	uint64_t calls[MOST_FRAMES];
	int count = backtrace(returns, MOST_FRAMES);
	for (int i = 0; i < count; i++)
		calls[i] = (uintptr_t)returns[i] - 1; // inside the call, not after it

	struct unspool_symbolizer *symbolizer;
	struct unspool_error *error = unspool_symbolizer_open_process(0, NULL, &symbolizer);
	if (!error)
		error = unspool_symbolize(symbolizer, calls, count, print_place, stdout);
	if (error)
		fprintf(stderr, "%s\n", unspool_error_message(error));
	int status = error ? 1 : 0;
	unspool_error_free(error);
	unspool_symbolizer_close(symbolizer);
	return status;
}

__attribute__((always_inline)) static inline int work(void)
{
	return print_stack() ? 2 : 0;
}

int main(void)
{
	return work();
}
