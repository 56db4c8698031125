// Prints the addresses of some things of its own and of libraries, and waits for its input to end.
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char constant[64] = "constant";
int variable = 1;
char zeros[1 << 20];

static void tell(const char *name, const void *address)
{
	printf("%s %p\n", name, address);
}

int main(void)
{
	char path[64];
	char *generated =
		mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	if (!map || fprintf(map, "%p 10 Script.cold\n", generated) < 0 || fclose(map))
		return 1;
	tell("main", main);
	tell("puts", dlsym(RTLD_DEFAULT, "puts"));
	tell("constant", &constant[9]);
	tell("variable", &variable);
	tell("zeros", &zeros[sizeof zeros - 1]);
	tell("Script.cold", generated + 15);
	tell("??", generated + 16);
	tell("??", path);
	puts("");
	fflush(stdout);

	getchar();
	tell("nan", dlsym(dlopen("libm.so.6", RTLD_NOW), "nan"));
	fflush(stdout);
	while (getchar() != EOF)
		;
	return unlink(path);
}
