// Calls the function of tables.s that its argument names, where stale return addresses lie about.
#include <string.h>
#include <unistd.h>

#include "../known/chain.h"

void empty_tables(long rounds), missed_room(long rounds), zero_in_slot(long rounds),
	missed_call_frame(long rounds);
void tail_caller(long rounds);
void on_new_stack(char *top, void (*entry)(void));
void fiber(void);

KEEP static void tiny(void)
{
	NO_TAIL_CALL();
}

// These leave a return address two words below their own.
KEEP static void prepare(void)
{
	tiny();
	NO_TAIL_CALL();
}

KEEP static void rehearse(void)
{
	empty_tables(1);
	NO_TAIL_CALL();
}

#define CALLER(before, function)               \
	KEEP static void call_##function(void) \
	{                                      \
		before();                      \
		function(100000000);           \
		NO_TAIL_CALL();                \
	}

CALLER(rehearse, empty_tables)
CALLER(prepare, missed_room)
CALLER(prepare, zero_in_slot)
CALLER(prepare, missed_call_frame)
CALLER(prepare, tail_caller)

KEEP void fiber(void)
{
	outer();
	NO_TAIL_CALL();
	_exit(0);
}

int main(int count, char **words)
{
	static char stack[65536] __attribute__((aligned(16)));
	if (count < 2)
		on_new_stack(stack + sizeof stack, fiber);
#define TRY(function)                         \
	if (strcmp(words[1], #function) == 0) \
	call_##function()
	TRY(empty_tables);
	TRY(missed_room);
	TRY(zero_in_slot);
	TRY(missed_call_frame);
	TRY(tail_caller);
	return 0;
}
