// An exception that passes a destructor on its way to the handler.
static volatile int sink;

#define KEPT __attribute__((noipa))

namespace app
{
KEPT void clean_up()
{
	sink = sink + 1;
}

struct guard {
	~guard()
	{
		clean_up();
	}
};

KEPT void thrower(int value)
{
	if (value)
		throw value;
}

KEPT void passer(int value)
{
	guard held;
	thrower(value);
}

KEPT void recover()
{
	sink = 0;
}

KEPT void catcher(int value)
{
	try {
		passer(value);
	} catch (int) {
		recover();
	}
	sink = 2;
}
} // namespace app

int main(int count, char **)
{
	app::catcher(count); // binds what the exception needs, so that the recording is short
	__asm__ volatile("int3");
	app::catcher(count);
	app::recover();
	return 0;
}
