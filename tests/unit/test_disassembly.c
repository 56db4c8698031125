// What the tests of `annotate` cannot reach, for want of a linker.
#include "unit.h"

#include "binary/disasm/disassembly.h"

static struct disassembler *disassembler_for(enum arch arch, unsigned flags)
{
	struct disassembler *disassembler;
	struct unspool_error *error = disassembler_new(arch, flags, &disassembler);
	unspool_error_free(error);
	if (error && !HAVE_CAPSTONE)
		skip();
	assert_non_null(disassembler);
	return disassembler;
}

TEST(s390x_calls_have_targets)
{
	static const uint8_t code[] = { 0xc0, 0xe5, 0x00, 0x00, 0x00, 0x08, 0x07, 0xfe };
	struct disassembler *disassembler = disassembler_for(ARCH_S390X, DISASSEMBLE_BIG_ENDIAN);
	struct instruction decoded;
	assert_true(disassemble(disassembler, (struct bytes){ code, 8 }, 0x1000, &decoded));
	assert_string_equal(decoded.text, "brasl %r14, 0x1010");
	assert_true(decoded.has_target && decoded.target == 0x1010 && decoded.size == 6);
	assert_true(disassemble(disassembler, (struct bytes){ code + 6, 2 }, 0x1006, &decoded));
	assert_string_equal(decoded.text, "br %r14");
	assert_false(decoded.has_target);
	disassembler_free(disassembler);
}

TEST(any_bytes_are_stepped_over_within_bounds)
{
	static const enum arch all[] = { ARCH_X86_64, ARCH_I386,  ARCH_AARCH64, ARCH_ARM,
					 ARCH_PPC64,  ARCH_S390X, ARCH_MIPS };
	uint64_t seed = 0;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		struct disassembler *disassembler = disassembler_for(all[i], 0);
		for (int turn = 0; turn < 5000; turn++) {
			uint8_t code[15];
			struct instruction decoded;
			size_t size = 1 + random_below(&seed, sizeof code);
			for (size_t j = 0; j < size; j++)
				code[j] = (uint8_t)random_below(&seed, 256);
			disassemble(disassembler, (struct bytes){ code, size }, 0x1000, &decoded);
			assert_in_range(decoded.size, 1, size);
		}
		disassembler_free(disassembler);
	}
}

TEST(an_unknown_cpu_is_refused)
{
	struct disassembler *disassembler;
	struct unspool_error *error = disassembler_new(ARCH_UNKNOWN, 0, &disassembler);
	assert_int_equal(unspool_error_code(error), UNSPOOL_ERROR_UNSUPPORTED);
	assert_non_null(strstr(unspool_error_message(error), "Capstone"));
	unspool_error_free(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(s390x_calls_have_targets),
		cmocka_unit_test(any_bytes_are_stepped_over_within_bounds),
		cmocka_unit_test(an_unknown_cpu_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
