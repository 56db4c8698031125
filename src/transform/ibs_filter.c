// Lets through only those of AMD's IBS samples that --ldlat, --oplat and --mmio choose.
#include "source/ibs.h"
#include "transform/transforms.h"

struct ibs_filter {
	struct transform transform;
	bool is_zen3;
};

static bool takes(const struct ibs_filter *filter, const struct sample *sample)
{
	const struct transform_host *host = filter->transform.host;
	const struct unspool_open_opts *options = host->read->options;
	enum raw_kind kind = host->input->event_types.at[sample->event_type].raw_kind;
	if (!is_ibs(kind) || !sample->raw.size)
		return false;
	struct ibs_sample ibs = ibs_decode(kind, sample->raw, filter->is_zen3);
	return ibs.load_latency >= options->load_latency && ibs.op_latency >= options->op_latency &&
	       (!(options->flags & UNSPOOL_ONLY_MMIO) || ibs.flags >> IBS_MMIO & 1);
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	const struct ibs_filter *filter = container_of(transform, struct ibs_filter, transform);
	return event->kind != EVENT_SAMPLE || takes(filter, &event->sample)
		       ? transform_pass(transform, event)
		       : NULL;
}

struct unspool_error *ibs_filter_new(const struct transform_host *host, struct transform **out)
{
	const struct unspool_open_opts *options = host->read->options;
	if (!options->load_latency && !options->op_latency && !(options->flags & UNSPOOL_ONLY_MMIO))
		return NULL;
	if (!input_has_ibs(host->input))
		return error_new(UNSPOOL_ERROR_NOT_FOUND,
				 "%s: has no AMD IBS samples from FreeBSD, which --ldlat, --oplat "
				 "and --mmio choose among",
				 host->input->name);
	struct ibs_filter *filter = NEW(struct ibs_filter);
	TRY_ALLOC(filter);
	*filter = (struct ibs_filter){ { true, .allows_repeats = true, .apply = apply },
				       ibs_is_zen3(host->input) };
	*out = &filter->transform;
	return NULL;
}
