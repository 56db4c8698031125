// The opcodes and their meanings are from DWARF 5, sections 2.5.1 and 7.7.1.
#include "binary/dwarf/expression.h"
#include "unit.h"

static bool read_memory(void *context, uint64_t address, unsigned size, uint64_t *value)
{
	(void)context;
	*value = size == 1 ? 0x88 : 0x1122334455667788;
	return address == 0x1008;
}

static uint64_t registers[17] = { [7] = 0x1000 };
static const struct expression_context context = { registers, 1 << 7 | 1 << 16, read_memory,
						   .address_size = 8, .swap = HOST_IS_BIG_ENDIAN };

static uint64_t value_of(struct bytes code)
{
	uint64_t result = 0;
	assert_true(expression_evaluate(code, &context, NULL, &result));
	return result;
}

#define CHECK(code, expected) assert_int_equal(value_of(BYTES(code)), expected)
#define REFUSE(code) \
	assert_false(expression_evaluate(BYTES(code), &context, NULL, &(uint64_t){ 0 }))

TEST(constants_are_extended_by_their_sign)
{
	CHECK("\x4f", 31);	       // lit31
	CHECK("\x08\xff", 255);	       // const1u
	CHECK("\x09\xff", -1);	       // const1s
	CHECK("\x0b\x00\x80", -32768); // const2s
	CHECK("\x10\xb9\x64", 12857);  // constu
	CHECK("\x11\xff\x7e", -129);   // consts
}

TEST(the_top_of_the_stack_is_the_right_operand)
{
	CHECK("\x37\x32\x1c", 5);		  // 7 2 minus
	CHECK("\x09\xf9\x32\x1b", -3);		  // -7 2 div
	CHECK("\x37\x34\x1d", 3);		  // 7 4 mod
	CHECK("\x09\xf8\x31\x26", -4);		  // -8 1 shra
	CHECK("\x09\xf8\x31\x25", INT64_MAX - 3); // -8 1 shr
	CHECK("\x09\xff\x31\x2d", 1);		  // -1 1 lt
}

TEST(the_stack_is_rearranged)
{
	CHECK("\x31\x32\x33\x17", 2);	      // 1 2 3 rot
	CHECK("\x31\x32\x33\x17\x13\x13", 3); // 1 2 3 rot drop drop
	CHECK("\x31\x32\x33\x15\x02", 1);     // 1 2 3 pick(2)
	CHECK("\x31\x32\x16", 1);	      // 1 2 swap
	CHECK("\x31\x32\x14", 1);	      // 1 2 over
}

TEST(branches_count_from_the_next_operation)
{
	CHECK("\x35\x31\x28\x01\x00\x36\x96", 5); // 5 1 bra(1) 6 nop
	CHECK("\x35\x30\x28\x01\x00\x36\x96", 6); // 5 0 bra(1) 6 nop
}

TEST(registers_memory_and_the_initial_value_are_read)
{
	CHECK("\x77\x78", 0xff8);		       // breg7(-8)
	CHECK("\x92\x07\x08\x06", 0x1122334455667788); // bregx(7, 8) deref
	CHECK("\x77\x08\x94\x01", 0x88);	       // breg7(8) deref_size(1)
	uint64_t cfa = 100, result;
	assert_true(expression_evaluate(BYTES("\x23\x08"), &context, &cfa, &result));
	assert_int_equal(result, 108);
}

// An x86-64 PLT entry has pushed a word by its eleventh byte.
TEST(a_plt_entry_finds_its_frame)
{
	for (unsigned offset = 0; offset < 16; offset++) {
		registers[16] = 0x4010 + offset;
		CHECK("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22",
		      offset < 11 ? 0x1008 : 0x1010);
	}
}

TEST(what_has_no_value_is_refused)
{
	REFUSE("");
	REFUSE("\x31\x22");	    // one operand
	REFUSE("\x31\x30\x1b");	    // division by zero
	REFUSE("\x0c\x01");	    // a cut constant
	REFUSE("\x76\x00");	    // an unknown register
	REFUSE("\x30\x06");	    // unreadable memory
	REFUSE("\x2f\xfd\xff");	    // an endless loop
	REFUSE("\x31\x2f\xfc\xff"); // endless pushing
	REFUSE("\x31\x2f\x10\x00"); // a jump out
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_are_extended_by_their_sign),
		cmocka_unit_test(the_top_of_the_stack_is_the_right_operand),
		cmocka_unit_test(the_stack_is_rearranged),
		cmocka_unit_test(branches_count_from_the_next_operation),
		cmocka_unit_test(registers_memory_and_the_initial_value_are_read),
		cmocka_unit_test(a_plt_entry_finds_its_frame),
		cmocka_unit_test(what_has_no_value_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
