// A profile in the viewer.
#include "sink/export/export.h"
#include "sink/export/html/data.h"
#include "sink/export/html/page.h"
#include "sink/export/title.h"

static struct unspool_error *write_html(const struct profile *profile, const struct export *export)
{
	CLEANUP(text_free) struct text title = { 0 }, data = { 0 };
	struct page page = { profile, export->read, export->state,
			     title_of_export(profile, &export->options, &title) };
	TRY(html_write_data(&page, &data));
	return html_write_page(&data, export->out);
}

static struct unspool_error *note_lifetimes(void **state, const struct input *input,
					    const struct event *event)
{
	TRY_ALLOC(*state || (*state = NEW(struct lifetimes)));
	TRY_ALLOC(lifetimes_note(*state, input, event));
	return NULL;
}

static void free_lifetimes(void *state)
{
	lifetimes_free(state);
	free(state);
}

const struct export_format html_export = {
	.name = "html",
	.endings = { ".html", ".htm" },
	.needs = NEED_THREADS | NEED_TIMELINE | NEED_LINES | NEED_WAITS,
	.write = write_html,
	.peek = note_lifetimes,
	.free_state = free_lifetimes,
};
