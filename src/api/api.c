#include "api/api.h"

#include "base/version.h"

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

struct unspool_error *copy_sized(void *ours, size_t our_size, const void *theirs)
{
	size_t their_size = our_size;
	memset(ours, 0, our_size);
	if (theirs) {
		memcpy(&their_size, theirs, sizeof their_size);
		if (their_size < sizeof their_size)
			return error_new(UNSPOOL_ERROR_USAGE, "the options' size field is not set");
		memcpy(ours, theirs, MIN(our_size, their_size));
	}
	for (size_t i = our_size; i < their_size; i++)
		if (((const uint8_t *)theirs)[i])
			return error_new(UNSPOOL_ERROR_UNSUPPORTED,
					 "an option is set that libunspool %s does not have",
					 UNSPOOL_VERSION);
	memcpy(ours, &our_size, sizeof our_size);
	return NULL;
}

struct unspool_error *check_flags(uint64_t flags, uint64_t known)
{
	return flags & ~known ? error_new(UNSPOOL_ERROR_UNSUPPORTED,
					  "a flag is set that libunspool %s does not have",
					  UNSPOOL_VERSION)
			      : NULL;
}
