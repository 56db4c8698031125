// What sampler.c asks of the driver of a library, and what it gives.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define DATA_SIZE (1 << 22)

#define check(condition) \
	((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

extern uint8_t input[DATA_SIZE], output[DATA_SIZE]; // the first is noise

void prepare(char **arguments);
// Is called again and again. Any thread that it starts ends before it returns.
void work(void);

// A pattern that drifts from frame to frame, with some noise.
static inline void draw(uint8_t *plane, int stride, int width, int height, int frame)
{
	for (int y = 0; y < height; y++)
		for (int x = 0; x < width; x++) {
			int u = x + frame * (y / 64 + 1) * 3 / 2, v = y + frame;
			plane[y * stride + x] = (u * u + v * v) / 97 % 160 +
						(u / 24 + v / 40) % 2 * 60 +
						input[(frame * height + y) * width + x] % 8;
		}
}
