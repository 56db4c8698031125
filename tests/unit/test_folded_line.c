// The format is the one that flamegraph.pl reads: the weight is the last word of the line.
#include "base/lines.h"
#include "source/folded/line.h"
#include "unit.h"

TEST(names_may_hold_blanks_and_numbers)
{
	struct folded_line line;
	assert_true(
		folded_parse_line(cursor_over_string("main;;f(int, char) ;thread 7\t2.5"), &line));
	assert_int_equal(decimal_in_units(line.weight, -1), 25);
	const char *names[] = { "main", "f(int, char)", "thread 7" };
	struct cursor stack = cursor_over(line.stack, false);
	struct bytes name;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_true(folded_take_name(&stack, &name));
		assert_int_equal(name.size, strlen(names[i]));
		assert_memory_equal(name.at, names[i], name.size);
	}
	assert_false(folded_take_name(&stack, &name));
}

TEST(a_line_needs_a_name_and_a_weight)
{
	struct folded_line line;
	const char *texts[] = { "main;f", "12", ";; 12", "main -1", "main 12ms" };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(folded_parse_line(cursor_over_string(texts[i]), &line));
	assert_false(folded_parse_line(cursor_over(BYTES("a\0b 1"), false), &line));
}

TEST(comments_prose_and_second_counts_are_told_from_stacks)
{
	assert_true(folded_is_comment(cursor_over_string("# a;b 1")));
	assert_false(folded_is_comment(cursor_over_string("#private;f 1")));
	assert_true(folded_has_call(BYTES("main;f")));
	assert_false(folded_has_call(BYTES("see above; page")));
	assert_true(folded_ends_in_number(BYTES("main;f 10")));
	assert_false(folded_ends_in_number(BYTES("main;f10")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_may_hold_blanks_and_numbers),
		cmocka_unit_test(a_line_needs_a_name_and_a_weight),
		cmocka_unit_test(comments_prose_and_second_counts_are_told_from_stacks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
