// Spins for some 150 ms under outer > middle > leaf, of which the second is inlined.
#pragma once

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")
#ifndef LEAF_LINKAGE
#define LEAF_LINKAGE
#endif

void leaf(void);
void outer(void);

KEEP LEAF_LINKAGE void leaf(void)
{
	unsigned x = 1;
	for (unsigned i = 0; i < 150000000; i++) {
		x = x * 3 + i;
		__asm__ volatile("" : "+r"(x));
	}
}

static inline __attribute__((always_inline)) void middle(void)
{
	leaf();
	NO_TAIL_CALL();
}

KEEP void outer(void)
{
	middle();
	NO_TAIL_CALL();
}
