// Stands in for libFuzzer in an ordinary build: runs a target once on each file given.
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct mapped_file file;
		CLEANUP(file_close) int fd = open(argv[i], O_RDONLY | O_CLOEXEC);
		if (fd < 0 || file_map_descriptor(fd, &file) != 0) {
			fprintf(stderr, "cannot read %s\n", argv[i]);
			return 1;
		}
		printf("%s\n", argv[i]);
		fflush(stdout);
		LLVMFuzzerTestOneInput(file.bytes.at, file.bytes.size);
		file_unmap(&file);
	}
	return 0;
}
