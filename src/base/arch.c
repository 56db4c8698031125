#include "base/arch.h"

#include <elf.h>
#include <sys/utsname.h>

#define ELF_MACHINE_LOONGARCH 258

const char *arch_name(enum arch arch)
{
	static const char *const names[] = {
		[ARCH_UNKNOWN] = "unknown", [ARCH_X86_64] = "x86_64",
		[ARCH_I386] = "i386",	    [ARCH_AARCH64] = "aarch64",
		[ARCH_ARM] = "arm",	    [ARCH_RISCV64] = "riscv64",
		[ARCH_PPC64] = "ppc64",	    [ARCH_PPC] = "ppc",
		[ARCH_S390X] = "s390x",	    [ARCH_LOONGARCH64] = "loongarch64",
		[ARCH_MIPS] = "mips",
	};
	return names[arch];
}

enum arch arch_from_name(const char *name)
{
	// The first prefix that fits wins.
	static const struct {
		const char *prefix;
		enum arch arch;
	} mangled_names[] = {
		{ "x86_64", ARCH_X86_64 },   { "amd64", ARCH_X86_64 },
		{ "x86", ARCH_I386 },	     { "aarch64", ARCH_AARCH64 },
		{ "arm64", ARCH_AARCH64 },   { "arm", ARCH_ARM },
		{ "riscv64", ARCH_RISCV64 }, { "ppc64", ARCH_PPC64 },
		{ "powerpc64", ARCH_PPC64 }, { "ppc", ARCH_PPC },
		{ "s390x", ARCH_S390X },     { "loongarch64", ARCH_LOONGARCH64 },
		{ "mips", ARCH_MIPS },
	};
	if (name[0] == 'i' && name[1] && same_string(name + 2, "86"))
		return ARCH_I386;
	for (size_t i = 0; i < ARRAY_SIZE(mangled_names); i++)
		if (starts_with(name, mangled_names[i].prefix))
			return mangled_names[i].arch;
	return ARCH_UNKNOWN;
}

enum arch arch_from_elf(unsigned machine, bool is_64_bit)
{
	switch (machine) {
	case EM_X86_64:
		return ARCH_X86_64;
	case EM_386:
		return ARCH_I386;
	case EM_AARCH64:
		return ARCH_AARCH64;
	case EM_ARM:
		return ARCH_ARM;
	case EM_RISCV:
		return is_64_bit ? ARCH_RISCV64 : ARCH_UNKNOWN;
	case EM_PPC64:
		return ARCH_PPC64;
	case EM_PPC:
		return ARCH_PPC;
	case EM_S390:
		return is_64_bit ? ARCH_S390X : ARCH_UNKNOWN;
	case ELF_MACHINE_LOONGARCH:
		return is_64_bit ? ARCH_LOONGARCH64 : ARCH_UNKNOWN;
	case EM_MIPS:
		return ARCH_MIPS;
	default:
		return ARCH_UNKNOWN;
	}
}

enum arch arch_32_bit(enum arch arch)
{
	switch (arch) {
	case ARCH_X86_64:
		return ARCH_I386;
	case ARCH_AARCH64:
		return ARCH_ARM;
	case ARCH_PPC64:
		return ARCH_PPC;
	case ARCH_RISCV64:
	case ARCH_S390X:
	case ARCH_LOONGARCH64:
		return ARCH_UNKNOWN;
	default:
		return arch;
	}
}

enum arch arch_of_host(void)
{
	struct utsname host;
	return uname(&host) == 0 ? arch_from_name(host.machine) : ARCH_UNKNOWN;
}
