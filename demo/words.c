// The program that `make demo` profiles: it makes up words, sorts them and counts them.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORDS 50000
#define BUCKETS 512
#define KEPT __attribute__((noinline))

struct word {
	char text[16];
	struct word *next;
};

static struct word words[WORDS];

static inline uint32_t next_random(uint32_t *state)
{
	return (*state = *state * 1664525 + 1013904223) >> 16;
}

static KEPT void make_words(uint32_t seed)
{
	for (struct word *word = words; word < words + WORDS; word++)
		snprintf(word->text, sizeof word->text, "word-%u", next_random(&seed));
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(((const struct word *)a)->text, ((const struct word *)b)->text);
}

static KEPT const char *sort_words(void)
{
	qsort(words, WORDS, sizeof words[0], compare_words);
	return words[0].text[0] ? words[0].text : NULL;
}

static inline uint32_t hash_word(const char *text)
{
	uint32_t hash = 0;
	while (*text)
		hash = hash * 31 + (unsigned char)*text++;
	return hash;
}

// The hot spot to find: there are far too few buckets, so this walk is long.
static inline struct word *find_in_bucket(struct word *word, const char *text)
{
	while (word && memcmp(word->text, text, sizeof word->text) != 0)
		word = word->next;
	return word;
}

static KEPT size_t count_distinct(void)
{
	struct word *buckets[BUCKETS] = { 0 };
	size_t count = 0;
	for (struct word *word = words; word < words + WORDS; word++) {
		struct word **bucket = &buckets[hash_word(word->text) % BUCKETS];
		if (!find_in_bucket(*bucket, word->text)) {
			word->next = *bucket;
			*bucket = word;
			count++;
		}
	}
	return count;
}

int main(void)
{
	size_t distinct = 0;
	for (uint32_t round = 0; clock() < CLOCKS_PER_SEC; round++) {
		memset(words, 0, sizeof words);
		make_words(round);
		distinct += count_distinct();
		if (!sort_words())
			return 1;
	}
	printf("counted %zu words\n", distinct);
	return 0;
}
