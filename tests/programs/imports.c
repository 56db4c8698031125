// Each call_NAME calls NAME through a PLT stub, so its code shows where that stub is. It needs no
// headers, so that it compiles for any CPU. With -DLIBRARY it is the library that has the
// functions.
#ifdef LIBRARY
#define IMPORT(name)      \
	int name(void)    \
	{                 \
		return 1; \
	}
#else
#define IMPORT(name)                       \
	int name(void), call_##name(void); \
	int call_##name(void)              \
	{                                  \
		return name() + 1;         \
	}
#endif

IMPORT(alpha)
IMPORT(beta)
IMPORT(gamma_ray)
IMPORT(taken)
IMPORT(taken_too)

#ifndef LIBRARY

void *address_of(int which);
int call_indirect(void);

// A function whose address is also taken gets a stub with no lazy half.
void *address_of(int which)
{
	return which ? (void *)taken : (void *)taken_too;
}

// clang 14 has no indirect functions for RISC-V, and calls them wrongly in i386 libraries.
#if !defined __riscv && !(defined __i386__ && defined __PIC__)
static int implementation(void)
{
	return 2;
}

__attribute__((used)) static void *resolve_indirect(void)
{
	return (void *)implementation;
}

__attribute__((visibility("hidden"), ifunc("resolve_indirect"))) int indirect(void);

int call_indirect(void)
{
	return indirect() + 1;
}
#endif

#endif
