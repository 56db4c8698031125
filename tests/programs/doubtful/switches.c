// Goes back and forth between two stacks, or with no -D option between two frames of one.
#define KEEP __attribute__((noinline))

static volatile int turns;

#if defined(BOOST)
static char stack[65536];
static void *other;

struct transfer {
	void *context, *data;
};

struct transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *top, unsigned long size, void (*entry)(struct transfer));

KEEP static void yield(void)
{
	other = jump_fcontext(other, 0).context;
	turns++;
}

KEEP static void fiber(struct transfer from)
{
	for (other = from.context;;)
		yield();
}

KEEP static void resume(void)
{
	other = jump_fcontext(other ?: make_fcontext(stack + sizeof stack, sizeof stack, fiber), 0)
			.context;
	turns += 2;
}
#elif defined(UCONTEXT)
#include <ucontext.h>

static char stack[65536];
static ucontext_t of_main, of_fiber;

KEEP static void yield(void)
{
	swapcontext(&of_fiber, &of_main);
	turns += 10;
}

KEEP static void fiber(void)
{
	for (;;)
		yield();
}

KEEP static void resume(void)
{
	if (!turns) {
		getcontext(&of_fiber);
		of_fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
		makecontext(&of_fiber, fiber, 0);
	}
	swapcontext(&of_main, &of_fiber);
	turns += 20;
}
#else
#include <setjmp.h>

static jmp_buf buffer;

KEEP static void jumper(void)
{
	if (turns >= 0)
		longjmp(buffer, 1);
}

KEEP static void skipped(void)
{
	jumper();
	turns++;
}

KEEP static void resume(void)
{
	if (!setjmp(buffer))
		skipped();
	turns++;
}
#endif

int main(void)
{
	while (turns < 6000000)
		resume();
	return 0;
}
