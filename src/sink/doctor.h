// The diagnosis of a recording, for people or as JSON.
#pragma once

#include <unspool/doctor.h>

#include "model/sink.h"

struct unspool_error *doctor_sink_new(const struct unspool_doctor_opts *options, struct text *out,
				      struct sink **sink) MUST_CHECK;

// This one writes nothing. It points to the doctor if much of a profile is flawed.
extern const struct sink doctor_hint_sink;
