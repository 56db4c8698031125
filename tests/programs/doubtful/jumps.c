// Calls the function of jumps.s that FUNCTION points to, where old return addresses lie about.
#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

extern void (*FUNCTION)(long rounds);

KEEP void rehearse(void)
{
	FUNCTION(1);
	NO_TAIL_CALL();
}

KEEP void caller(void)
{
	rehearse();
	FUNCTION(100000000);
	NO_TAIL_CALL();
}

void (*volatile pointer)(void) = caller;

KEEP void outer(void)
{
	pointer();
	NO_TAIL_CALL();
}

int main(void)
{
	outer();
	return 0;
}
