// Lets go of the binaries that a live recording is done with.
#pragma once

#include "machine/system.h"
#include "profile/profile.h"

// Call it after each tick, once all earlier samples are committed and before any later event.
void profile_release_binaries(struct profile *profile, struct system *system);
