// Gives libipt the code that arguments of the form PATH:OFFSET:SIZE@ADDRESS name.
#pragma once

#include <err.h>
#include <intel-pt.h>
#include <stdlib.h>

static inline uint64_t take_last(char *spec, char separator)
{
	char *mark = strrchr(spec, separator);
	if (!mark)
		errx(2, "'%s' is not an image", spec);
	*mark = '\0';
	return strtoull(mark + 1, NULL, 0);
}

// The cache is what lets the block decoder keep the blocks that it has decoded.
static inline struct pt_image *load_images(char **specs)
{
	struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
	struct pt_image *image = pt_image_alloc(NULL);
	pt_iscache_set_limit(cache, UINT64_MAX);
	for (; *specs; specs++) {
		uint64_t address = take_last(*specs, '@');
		uint64_t size = take_last(*specs, ':');
		uint64_t offset = take_last(*specs, ':');
		int section = pt_iscache_add_file(cache, *specs, offset, size, address);
		if (section < 0 || pt_image_add_cached(image, cache, section, NULL) < 0)
			errx(1, "cannot map %s", *specs);
	}
	return image;
}
