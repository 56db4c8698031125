// CPU architectures, as recordings and binaries name them.
#pragma once

#include "base/util.h"

enum arch {
	ARCH_UNKNOWN,
	ARCH_X86_64,
	ARCH_I386,
	ARCH_AARCH64,
	ARCH_ARM,
	ARCH_RISCV64,
	ARCH_PPC64,
	ARCH_PPC,
	ARCH_S390X,
	ARCH_LOONGARCH64,
	ARCH_MIPS,
};

// As `uname -m` would say it.
const char *arch_name(enum arch arch);
// Takes the usual spellings: "amd64", "i686", "armv7l", "arm64" and so on.
enum arch arch_from_name(const char *name);
enum arch arch_from_elf(unsigned machine, bool is_64_bit);
// What 32-bit programs are under a kernel of `arch`.
enum arch arch_32_bit(enum arch arch);
enum arch arch_of_host(void);
