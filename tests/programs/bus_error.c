// Has the library map one ELF file and maps another itself, then asks the library to mend each.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unspool/unspool.h>

static const char *start_of_mapping(const char *name)
{
	char line[4096];
	const char *start = NULL;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (!start && fgets(line, sizeof line, maps))
		if (strrchr(line, '/') && strncmp(strrchr(line, '/') + 1, name, strlen(name)) == 0)
			start = (const char *)strtoul(line, NULL, 16);
	fclose(maps);
	return start;
}

int main(int argc, char **argv)
{
	char path[4096] = "";
	struct unspool_symbolizer *symbolizer;
	if (argc != 3 || unspool_symbolizer_open(argv[1], NULL, &symbolizer))
		return 1;
	const char *ours = start_of_mapping(argv[1]);
	const char *theirs = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[2], O_RDONLY), 0);
	int is_mended = unspool_survive_bus_error(theirs, path, sizeof path);
	printf("theirs: %d, starts with %x\n", is_mended, *theirs);
	is_mended = unspool_survive_bus_error(ours, path, sizeof path);
	printf("ours: %d, starts with %x, %s\n", is_mended, *ours, path);
	unspool_symbolizer_close(symbolizer);
	printf("closed: %d\n", unspool_survive_bus_error(ours, path, sizeof path));
	return 0;
}
