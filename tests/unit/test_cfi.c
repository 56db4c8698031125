// The encodings are from DWARF 5, sections 6.4 and 7.24, and for .eh_frame from the LSB.
#include "base/text.h"
#include "binary/dwarf/cfi.h"
#include "unit.h"

enum {
	FP = 6,
	SP = 7,
	RA = 16
};

// Describes 0x1000 to 0x1100. At entry the CFA is SP+8, and the return address is just below it.
static bool find_row(struct bytes instructions, uint64_t address, struct cfi_row *row)
{
	static char section[256];
	struct text text = { section, .capacity = sizeof section };
	struct bytes cie = BYTES("\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b"
				 "\x0c\x07\x08\x90\x01\0\0");
	// The start counts from its own field, which is at 0x2020.
	struct bytes fde = BYTES("\0\0\0\x1c\0\0\0\xe0\xef\xff\xff\0\x01\0\0\0");
	text_add(&text, cie.at, cie.size);
	text_add_char(&text, (char)(fde.size - 3 + instructions.size));
	text_add(&text, fde.at, fde.size);
	text_add(&text, instructions.at, instructions.size);
	struct cfi cfi = { { (uint8_t *)section, text.size },
			   0x2000,
			   .address_size = 8,
			   .is_eh_frame = true,
			   .swap = HOST_IS_BIG_ENDIAN };
	struct fde found;
	bool has_row = cfi_find(&cfi, address, &found) && cfi_row_at(&cfi, &found, address, row);
	cfi_free(&cfi);
	return has_row;
}

static struct cfi_row row_at(struct bytes instructions, uint64_t address)
{
	struct cfi_row row = { 0 };
	assert_true(find_row(instructions, address, &row));
	return row;
}

static void check(struct cfi_rule rule, enum cfi_rule_kind kind, int32_t value)
{
	assert_int_equal(rule.kind, kind);
	assert_int_equal(rule.value, value);
}

static void check_cfa(struct cfi_row row, unsigned column, int32_t offset)
{
	check(row.cfa, CFI_IN_REGISTER, offset);
	assert_int_equal(row.cfa.column, column);
}

TEST(a_description_covers_just_its_range)
{
	struct cfi_row row = row_at(BYTES(""), 0x10ff);
	check_cfa(row, SP, 8);
	check(row.registers[RA], CFI_AT_OFFSET, -8);
	assert_int_equal(row.return_column, RA);
	assert_false(find_row(BYTES(""), 0xfff, &row));
	assert_false(find_row(BYTES(""), 0x1100, &row));
}

TEST(a_row_holds_from_its_own_address)
{
	// advance_loc(1) def_cfa_offset(16) offset(FP, 2) advance_loc1(3) def_cfa_register(FP)
	struct bytes prologue = BYTES("\x41\x0e\x10\x86\x02\x02\x03\x0d\x06");
	check_cfa(row_at(prologue, 0x1000), SP, 8);
	check_cfa(row_at(prologue, 0x1001), SP, 16);
	check_cfa(row_at(prologue, 0x1003), SP, 16);
	check_cfa(row_at(prologue, 0x1004), FP, 16);
	check(row_at(prologue, 0x1004).registers[FP], CFI_AT_OFFSET, -16);
}

TEST(earlier_rules_are_restored)
{
	// def_cfa_offset(32) remember_state def_cfa_offset(8) advance_loc(1) restore_state
	struct bytes epilogue = BYTES("\x0e\x20\x0a\x0e\x08\x41\x0b");
	check_cfa(row_at(epilogue, 0x1000), SP, 8);
	check_cfa(row_at(epilogue, 0x1001), SP, 32);
	// offset(RA, 5) restore(RA)
	check(row_at(BYTES("\x90\x05\xd0"), 0x1000).registers[RA], CFI_AT_OFFSET, -8);
}

TEST(each_kind_of_rule_is_read)
{
	// undefined(0) same_value(1) register(2, 9) val_offset(3, 2) offset_extended_sf(4, -3)
	// expression(5, breg7(8)) def_cfa_sf(FP, -4)
	struct cfi_row row = row_at(BYTES("\x07\x00\x08\x01\x09\x02\x09\x14\x03\x02\x11\x04\x7d"
					  "\x10\x05\x02\x77\x08\x12\x06\x7c"),
				    0x1000);
	assert_int_equal(row.registers[0].kind, CFI_UNDEFINED);
	assert_int_equal(row.registers[1].kind, CFI_SAME_VALUE);
	check(row.registers[2], CFI_IN_REGISTER, 0);
	assert_int_equal(row.registers[2].column, 9);
	check(row.registers[3], CFI_IS_OFFSET, -16);
	check(row.registers[4], CFI_AT_OFFSET, 24);
	check(row.registers[5], CFI_AT_EXPRESSION, 2);
	assert_memory_equal(row.registers[5].expression, "\x77\x08", 2);
	check_cfa(row, FP, 32);
}

TEST(damaged_instructions_give_no_row)
{
	struct cfi_row row;
	assert_false(find_row(BYTES("\x0b"), 0x1000, &row));	     // Nothing was remembered.
	assert_false(find_row(BYTES("\x0c\x07"), 0x1000, &row));     // An operand is missing.
	assert_false(find_row(BYTES("\x0f\x7f\x30"), 0x1000, &row)); // The expression is cut.
	assert_false(find_row(BYTES("\x17"), 0x1000, &row));	     // There is no such opcode.
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_description_covers_just_its_range),
		cmocka_unit_test(a_row_holds_from_its_own_address),
		cmocka_unit_test(earlier_rules_are_restored),
		cmocka_unit_test(each_kind_of_rule_is_read),
		cmocka_unit_test(damaged_instructions_give_no_row),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
