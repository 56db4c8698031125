#include "cli/push.h"

#include <errno.h>

#define HEADERS "UNSPOOL_PUSH_HEADERS"
#define HEADERS_FILE "UNSPOOL_PUSH_HEADERS_FILE"
#define MAX_HEADERS_SIZE (64 << 10)

static char *read_headers(const char *path)
{
	char *headers = allocated(calloc(MAX_HEADERS_SIZE + 1, 1));
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(headers, 1, MAX_HEADERS_SIZE, file) : 0;
	bool has_failed = !file || ferror(file);
	if (has_failed || size == MAX_HEADERS_SIZE || strlen(headers) < size) {
		print_message("cannot read the headers in %s: %s", path,
			      has_failed ? strerror(errno)
					 : "it is not UTF-8 text of under 64 KiB");
		exit(STATUS_FAILED);
	}
	fclose(file);
	return headers;
}

struct unspool_push_opts push_options(const struct arguments *arguments)
{
	char *given = getenv(HEADERS), *path = getenv(HEADERS_FILE);
	char *from_file = path && *path ? read_headers(path) : NULL;
	struct unspool_push_opts options = {
		.size = sizeof options,
		.url = argument_once(arguments, "push"),
		.format = argument(arguments, "format"),
		.headers = from_file ? formatted("%s\n%s", from_file, given ? given : "")
				     : formatted("%s", given ? given : ""),
		.warning = print_warning,
	};
	free(from_file);
	if (given) // `ps e` shows the environment where it first was, whatever is unset.
		explicit_bzero(given, strlen(given));
	unsetenv(HEADERS);
	return options;
}
