// Something to trace: compression, sorting, regular expressions and formatting, on data that never
// repeats. It runs some 60 million instructions.
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define ROUNDS 12
#define LINES 400
#define LINE_SIZE 64

static char lines[LINES][LINE_SIZE];
static unsigned char packed[2 * sizeof lines], unpacked[sizeof lines];

static unsigned next_random(void)
{
	static unsigned long state = 1;
	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return state >> 40;
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static unsigned long run_round(const regex_t *pattern)
{
	static const char *const words[] = { "get", "put", "delete", "head", "patch" };
	unsigned long sum = 0, packed_size = sizeof packed, size = sizeof unpacked;
	for (int i = 0; i < LINES; i++)
		snprintf(lines[i], LINE_SIZE, "%s /item/%x?page=%u took %.3f ms",
			 words[next_random() % 5], next_random(), next_random() % 900,
			 next_random() / 4096.0);
	qsort(lines, LINES, LINE_SIZE, compare);
	for (int i = 0; i < LINES; i++)
		sum += regexec(pattern, lines[i], 0, NULL, 0) == 0;
	compress2(packed, &packed_size, (unsigned char *)lines, sizeof lines, 6);
	uncompress(unpacked, &size, packed, packed_size);
	return sum + packed_size + size;
}

int main(void)
{
	regex_t pattern;
	unsigned long sum = 0;
	regcomp(&pattern, "(p[a-z]+|get) /item/[0-9a-f]*[a-c]\\?page=[0-9]+", REG_EXTENDED);
	for (int i = 0; i < ROUNDS; i++)
		sum += run_round(&pattern);
	return sum == 0;
}
