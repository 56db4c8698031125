// Recurses deeper than Perfetto nests slices, and then makes one more call from main.

static volatile int sink;

__attribute__((noinline)) void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	sink++;
}

__attribute__((noinline)) void leaf(void)
{
	sink++;
}

int main(void)
{
	__asm__ volatile("int3"); // The recording starts here.
	descend(600);
	leaf();
	return sink == 0;
}
