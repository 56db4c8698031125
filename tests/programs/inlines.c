// Two units in one file (-DSECOND gives the other), with what debug information finds hard: nested
// inlined calls, cold parts, and code for the linker to discard. It needs no headers, so that it
// compiles for any CPU.
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

extern volatile unsigned sink;
void complain(unsigned value) __attribute__((cold, noreturn));
unsigned second(unsigned count), start_up(unsigned count);

INLINE unsigned mix(unsigned x)
{
	sink = x;
	return x * 3 + sink;
}

INLINE unsigned check(unsigned x)
{
	if (__builtin_expect(x == 12345, 0))
		complain(mix(x));
	return mix(x) ^ mix(x >> 3);
}

INLINE unsigned churn(unsigned count)
{
	unsigned x = 1;
	for (unsigned i = 0; i < count; i++)
		x += check(x + i) | 1;
	return x;
}

#ifdef SECOND

volatile unsigned sink;

#ifdef WITH_UNUSED
#define TEN(code) code code code code code code code code code code

// Once discarded it seems to be at 0, and is long enough to reach over the real code.
unsigned unused(unsigned x)
{
	TEN(TEN(x = mix(mix(mix(mix(x))));))
	return x;
}
#endif

NOINLINE void complain(unsigned value)
{
	for (;;)
		sink = mix(value);
}

NOINLINE unsigned second(unsigned count)
{
#ifdef __clang__
	return churn(count) + 1;
#else
	NOINLINE unsigned nested(void)
	{
		return churn(count);
	}
	return nested() + 1;
#endif
}

#else

NOINLINE static unsigned first(unsigned count)
{
	return churn(count) + churn(sink);
}

__attribute__((section(".init.text"))) unsigned start_up(unsigned count)
{
	return churn(count);
}

int main(int argc, char **argv)
{
	(void)argv;
	return (int)(first(argc) + second(argc));
}

#endif
