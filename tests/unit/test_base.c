#include "base/cursor.h"
#include "base/lines.h"
#include "unit.h"

#define BYTES(literal) ((struct bytes){ (const uint8_t *)(literal), sizeof(literal) - 1 })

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursor_failure_sticks),
		cmocka_unit_test(sizes_that_wrap_are_refused),
		cmocka_unit_test(lines_of_every_kind),
		cmocka_unit_test(table_survives_removal_from_clusters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
