#include "output/doctor.h"

#include "api/api.h"

struct unspool_error *unspool_doctor(struct unspool_recording *recording,
				     const struct unspool_doctor_opts *opts, FILE *out)
{
	struct unspool_doctor_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, doctor_write(profile_of(recording), &options, &text));
}
