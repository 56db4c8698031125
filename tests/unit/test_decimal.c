#include "base/decimal.h"
#include "unit.h"

static bool parse(const char *text, struct decimal *number)
{
	return decimal_parse((struct bytes){ (const uint8_t *)text, strlen(text) }, number);
}

static struct decimal number_of(const char *text)
{
	struct decimal number = { 0 };
	assert_true(parse(text, &number));
	return number;
}

TEST(numbers_are_rounded_to_the_nearest_unit)
{
	assert_int_equal(decimal_in_units(number_of("1.5e+06"), 0), 1500000);
	assert_int_equal(decimal_in_units(number_of("25E-3"), -3), 25);
	assert_int_equal(decimal_in_units(number_of("0.149"), -1), 1);
	assert_int_equal(decimal_in_units(number_of("0.151"), -1), 2);
	assert_int_equal(decimal_in_units(number_of("9007199254740993"), 0),
			 (UINT64_C(1) << 53) + 1);
	assert_int_equal(decimal_in_units(number_of("1e30"), 0), UINT64_MAX);
	assert_int_equal(decimal_in_units(number_of("1e-30"), 0), 0);
}

TEST(other_text_is_no_number)
{
	const char *texts[] = { "", ".", "-1", "1e", "e1", "1.2.3", "1,5", "0x10", "nan", "1e999" };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(parse(texts[i], &(struct decimal){ 0 }));
}

TEST(the_unit_is_the_finest_in_which_the_sum_fits)
{
	struct decimal_scale scale = { 0 };
	decimal_scale_add(&scale, number_of("0.1"));
	decimal_scale_add(&scale, number_of("0.025"));
	assert_int_equal(decimal_scale_exponent(&scale), -3);
	decimal_scale_add(&scale, number_of("1e17"));
	assert_int_equal(decimal_scale_exponent(&scale), -1);
}

TEST(no_digit_is_lost_in_text)
{
	struct decimal_text text = decimal_text((struct decimal){ UINT64_MAX, -2 });
	assert_string_equal(text.text, "184467440737095516.15");
	text = decimal_text((struct decimal){ 3, -2 });
	assert_string_equal(text.text, "0.03");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_rounded_to_the_nearest_unit),
		cmocka_unit_test(other_text_is_no_number),
		cmocka_unit_test(the_unit_is_the_finest_in_which_the_sum_fits),
		cmocka_unit_test(no_digit_is_lost_in_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
