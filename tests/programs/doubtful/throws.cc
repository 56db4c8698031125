// Every exception passes a frame that it skips and one that has a destructor to run.
#define KEEP extern "C" __attribute__((noinline))

struct Guard {
	~Guard()
	{
		__asm__ volatile("nop");
	}
};

KEEP void thrower(int i)
{
	if (i >= 0)
		throw i;
}

KEEP void skipped(int i)
{
	thrower(i);
	__asm__ volatile("nop");
}

KEEP void guarded(int i)
{
	Guard guard;
	skipped(i);
}

KEEP int catcher(int i)
{
	try {
		guarded(i);
	} catch (int) {
		return 1;
	}
	return 0;
}

int main()
{
	int caught = 0;
	for (int i = 0; i < 30000; i++)
		caught += catcher(i);
	return !caught;
}
