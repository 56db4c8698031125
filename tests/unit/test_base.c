#include <stdlib.h>

#include "base/cursor.h"
#include "base/lines.h"
#include "base/sorted.h"
#include "unit.h"

TEST(cursor_failure_sticks)
{
	struct cursor c = cursor_over(BYTES("\x01\x02\x03"), !HOST_IS_BIG_ENDIAN);
	assert_int_equal(take_u16(&c), 0x0102);
	assert_false(c.failed);
	assert_int_equal(take_u16(&c), 0);
	assert_int_equal(take_u8(&c), 0);
	assert_true(c.failed);
}

TEST(sizes_that_wrap_are_refused)
{
	struct cursor c = cursor_over(BYTES("12345678"), false);
	assert_null(bytes_slice(BYTES("12345678"), 4, UINT64_MAX - 2).at);
	assert_null(take_array(&c, (UINT64_C(1) << 61) + 1, 8).at);
	assert_true(c.failed);
}

TEST(lines_of_every_kind)
{
	struct lines lines = lines_over(BYTES("\xef\xbb\xbf 0XfF \r\n\n\t12\r10000000000000000"));
	struct cursor line;
	assert_true(lines_next(&lines, &line));
	assert_int_equal(take_hex(&line), 255);
	assert_true(lines_next(&lines, &line));
	assert_int_equal(take_decimal(&line), 12);
	assert_int_equal(lines.number, 3);
	assert_true(lines_next(&lines, &line));
	take_hex(&line);
	assert_true(line.failed);
	assert_false(lines_next(&lines, &line));
}

static bool table_has(const struct table *table, uint64_t hash, uint32_t wanted)
{
	table_for_each_match(index, table, hash)
		if (index == wanted)
			return true;
	return false;
}

// Few distinct hashes make long clusters, some of which wrap around the end.
TEST(table_survives_removal_from_clusters)
{
	bool is_in[300] = { 0 };
	struct table table = { 0 };
	uint64_t seed = 0;
	for (int step = 0; step < 2000; step++) {
		uint32_t index = random_below(&seed, ARRAY_SIZE(is_in));
		if (is_in[index])
			table_remove(&table, -(index % 37), index);
		else
			assert_true(table_add(&table, -(index % 37), index));
		is_in[index] = !is_in[index];
		for (uint32_t i = 0; i < ARRAY_SIZE(is_in); i++)
			assert_int_equal(table_has(&table, -(i % 37), i), is_in[i]);
	}
	table_free(&table);
}

struct item {
	uint64_t key, place;
};

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->place, b->place);
}

TEST(sorting_is_stable_at_every_size)
{
	static const size_t counts[] = { 1, 40, 3000, 300000 };
	static const uint64_t masks[] = { 0xf0, 0x1ffff8, 0x8000000000000101, UINT64_MAX };
	static struct item items[300000], wanted[ARRAY_SIZE(items)];
	uint64_t seed = 0;
	for (size_t round = 0; round < ARRAY_SIZE(counts) * ARRAY_SIZE(masks); round++) {
		size_t count = counts[round / ARRAY_SIZE(masks)];
		uint64_t mask = masks[round % ARRAY_SIZE(masks)];
		for (size_t i = 0; i < count; i++)
			items[i] = wanted[i] =
				(struct item){ random_below(&seed, UINT64_MAX) & mask, i };
		qsort(wanted, count, sizeof *wanted, compare_items);
		assert_true(sort_by_key(items, count, sizeof *items));
		assert_memory_equal(items, wanted, count * sizeof *items);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursor_failure_sticks),
		cmocka_unit_test(sizes_that_wrap_are_refused),
		cmocka_unit_test(lines_of_every_kind),
		cmocka_unit_test(sorting_is_stable_at_every_size),
		cmocka_unit_test(table_survives_removal_from_clusters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
