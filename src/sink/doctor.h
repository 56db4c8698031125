// The diagnosis of a recording, for people or as JSON.
#pragma once

#include <unspool/doctor.h>

#include "profile/profile.h"

struct unspool_error *doctor_write(struct profile *profile,
				   const struct unspool_doctor_opts *options, struct text *out)
	MUST_CHECK;
