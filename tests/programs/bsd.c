// Code for FreeBSD that is never run: tests link it as a program, a library, a kernel or a module.
// NAME(x) tells the functions of one file from another's.
#ifndef PREFIX
#define PREFIX app_
#endif
#define JOIN(a, b) a##b
#define EXPANDED(a, b) JOIN(a, b)
#define NAME(name) EXPANDED(PREFIX, name)
#define KEPT __attribute__((noinline, used))

// So large that the code starts pages into the file, and at another offset than its address.
const char NAME(table)[40000] = { 1 };
volatile int NAME(counter) = 1;

KEPT void NAME(leaf)(void)
{
	NAME(counter)++;
}

KEPT void NAME(caller)(void)
{
	NAME(leaf)();
	NAME(counter)++;
}

KEPT __attribute__((section(".text.apart"), aligned(256))) void NAME(apart)(void)
{
	NAME(counter)--;
}

KEPT void NAME(start)(void)
{
	for (;;)
		NAME(caller)();
}
