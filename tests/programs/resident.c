// Prints its number, and then calls chain.c's `outer` until its input ends.
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

void outer(void);

int main(void)
{
	printf("%d\n", (int)getpid());
	fflush(stdout);
	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) == 0)
		outer();
	return 0;
}
