// Rows that the assembler writes into this very program, and the rules that they reduce to.
#include <link.h>

#include "machine/kernel/kernel.h"
#include "unit.h"
#include "unwind/walk.h"

#ifdef __x86_64__

// Each byte has one row. At entry the psABI has the CFA at rsp+8, and the return address below it.
__asm__(".pushsection .text\n"
	"described: .cfi_startproc; nop\n"
	".cfi_def_cfa_offset 16; .cfi_offset rbp, -16; nop\n"
	".cfi_def_cfa_register rbp; nop\n"
	".cfi_def_cfa rsp, 0x7ffff8; nop\n"
	".cfi_def_cfa rsp, 0x800000; nop\n"
	".cfi_def_cfa r10, 0; nop\n"
	".cfi_def_cfa rsp, 16; .cfi_offset rbp, -0x8008; nop\n"
	".cfi_register rbp, rbx; nop\n"
	".cfi_restore rbp; .cfi_undefined rip; nop\n"
	".cfi_endproc; .popsection");
extern const char described[] __attribute__((visibility("hidden")));

// The program itself is the first object.
static int find_offset(struct dl_phdr_info *info, size_t size, void *offset)
{
	(void)size;
	uint64_t address = (uintptr_t)described - info->dlpi_addr;
	for (const ElfW(Phdr) *h = info->dlpi_phdr; h < info->dlpi_phdr + info->dlpi_phnum; h++)
		if (h->p_type == PT_LOAD && address - h->p_vaddr < h->p_filesz)
			*(uint64_t *)offset = address - h->p_vaddr + h->p_offset;
	return 1;
}

static struct step_rule rule_at(unsigned byte, bool is_return)
{
	struct unspool_open_opts options = { sizeof options, .flags = UNSPOOL_NO_DEBUGINFOD };
	struct origin origin = { .arch = ARCH_X86_64 };
	struct modules modules;
	assert_null(modules_init(&modules, &options));
	char *path = realpath("/proc/self/exe", NULL);
	struct module *module =
		modules_for_map(&modules, kernel_new(&modules, &origin, MACHINE_HOST), 1, 0,
				&(struct map){ .path = path });
	struct pc_key key = { .module = module->id, .arch = ARCH_X86_64, .is_return = is_return };
	dl_iterate_phdr(find_offset, &key.offset);
	key.offset += byte;
	struct unwinder *unwinder = unwinder_new(&origin);
	struct step_rule rule = unwinder_rule_at(unwinder, module, key);
	unwinder_free(unwinder);
	modules_free(&modules);
	free(path);
	return rule;
}

#else

static struct step_rule rule_at(unsigned byte, bool is_return)
{
	(void)byte, (void)is_return;
	skip();
	return (struct step_rule){ 0 };
}

#endif

static void check(struct step_rule rule, enum step_kind kind, int cfa_offset, int fp_offset)
{
	assert_int_equal(rule.kind, kind);
	assert_int_equal(rule.cfa_offset, cfa_offset);
	assert_int_equal(rule.return_offset, -8);
	assert_int_equal(rule.fp_offset, fp_offset);
	assert_false(rule.is_guessed);
}

TEST(usual_rows_become_rules)
{
	check(rule_at(0, false), STEP_FROM_SP, 8, 0);
	check(rule_at(1, false), STEP_FROM_SP, 16, -16);
	check(rule_at(2, false), STEP_FROM_FP, 16, -16);
	check(rule_at(3, false), STEP_FROM_SP, 0x7ffff8, -16);
	assert_int_equal(rule_at(8, false).kind, STEP_OUTERMOST);
}

TEST(a_return_address_has_the_rule_of_its_call)
{
	check(rule_at(2, true), STEP_FROM_SP, 16, -16);
}

TEST(rows_that_do_not_fit_are_interpreted)
{
	for (unsigned byte = 4; byte <= 7; byte++)
		assert_int_equal(rule_at(byte, false).kind, STEP_INTERPRET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(usual_rows_become_rules),
		cmocka_unit_test(a_return_address_has_the_rule_of_its_call),
		cmocka_unit_test(rows_that_do_not_fit_are_interpreted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
