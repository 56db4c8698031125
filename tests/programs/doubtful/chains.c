// Spins in a function that has no frame record. The argument names the function that main() calls.
#include <string.h>

#include "../known/chain.h"

#define CALLER(name, body)      \
	KEEP void name(void)    \
	{                       \
		body;           \
		NO_TAIL_CALL(); \
	}

void frameless(void), in_library(void);
static void (*volatile to_leaf)(void) = leaf, (*volatile to_outer)(void) = outer;
static volatile int never;
static char text[1 << 16];

KEEP static void passes_on(void)
{
	leaf();
}

// It has a record, and by a tail call it takes the place of the function that was called.
KEEP static void hands_over(void)
{
	if (never)
		leaf();
	outer();
}

CALLER(twice, if (never) leaf(); NO_TAIL_CALL(); leaf())
CALLER(calls_pointer, to_leaf())
CALLER(called_by_pointer, to_outer())
CALLER(calls_tail_caller, passes_on())
CALLER(calls_replaced, hands_over())
CALLER(calls_frameless, if (never) leaf(); frameless())
CALLER(calls_library, in_library())
CALLER(calls_libc, for (int i = 0; i < 150000; i++) never = strlen(text + never) == 1)

int main(int count, char **words)
{
	memset(text, 'x', sizeof text - 1);
#define TRY(function)                                 \
	if (strcmp(words[count - 1], #function) == 0) \
	function()
	TRY(outer);
	TRY(twice);
	TRY(calls_pointer);
	TRY(called_by_pointer);
	TRY(calls_tail_caller);
	TRY(calls_replaced);
	TRY(calls_frameless);
	TRY(calls_library);
	TRY(calls_libc);
	return 0;
}
