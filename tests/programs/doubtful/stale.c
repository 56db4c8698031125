// Calls the function of stale.s just where its tables take an old return address for its own. A
// macro says what kind of call has left that.
#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

void faulty(long rounds, long depth);
void (*volatile pointer)(long, long) = faulty;

KEEP void rehearse(void)
{
#ifdef WAY_pointer
	pointer(1, 0);
#else
	faulty(1, 0);
#endif
	NO_TAIL_CALL();
}

KEEP void caller(void)
{
#ifdef WAY_recursion
	faulty(100000000, 1);
#else
	rehearse();
	pointer(100000000, 0);
#endif
	NO_TAIL_CALL();
}

int main(void)
{
	caller();
	return 0;
}
