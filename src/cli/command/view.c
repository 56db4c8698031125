#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define PAGE_ENDING ".unspool.html"
#define MAX_BROWSER_WORDS 32
// An opener may not return until the browser closes. One that fails does so well within this.
#define PATIENCE_MS 1000
#define POLL_MS 10

static struct unspool_error *write_page(const struct arguments *arguments,
					struct unspool_recording *recording,
					const struct destination *destination)
{
	struct unspool_export_opts options = {
		.size = sizeof options,
		.format = "html",
		.title = argument(arguments, "title"),
	};
	return unspool_export(recording, &options, destination->file);
}

static const char *first_input(const struct arguments *arguments)
{
	static const char *const names[] = { "pt", "pt-list", "input" };
	for (size_t i = 0; i < sizeof names / sizeof *names; i++)
		if (argument(arguments, names[i]))
			return argument(arguments, names[i]);
	return arguments->operand_count ? arguments->operands[0] : "perf.data";
}

// The current folder comes first, as a browser in a sandbox cannot see /tmp. The caller frees both;
// `*folder` is set only if one had to be made.
static char *default_path(const struct arguments *arguments, char **folder)
{
	const char *input = first_input(arguments), *temporary = getenv("TMPDIR");
	const char *name =
		strcmp(input, "-") == 0 || !*basename(input) ? "profile" : basename(input);
	if (access(".", W_OK) == 0)
		return formatted("./%.200s" PAGE_ENDING, name);
	*folder = formatted("%s/unspool-XXXXXX", temporary && *temporary ? temporary : "/tmp");
	(void)!mkdtemp(*folder); // If it fails, so does writing the page, which says why.
	return formatted("%s/%.200s" PAGE_ENDING, *folder, name);
}

// In a session of its own and with none of our files, so that it holds up no terminal or pipe.
static bool start_detached(char *const *words, pid_t *child)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;
	sigfillset(&signals);
	posix_spawn_file_actions_init(&files);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
	bool is_started = posix_spawnp(child, words[0], &files, &attributes, words, environ) == 0;
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return is_started;
}

static bool fails_soon(pid_t child)
{
	for (int waited = 0, status; waited < PATIENCE_MS; waited += POLL_MS) {
		if (waitpid(child, &status, WNOHANG) == child)
			return status != 0;
		usleep(POLL_MS * 1000);
	}
	return false;
}

// `command` is split at blanks. The page takes the place of a word "%s", or else comes last.
static bool open_with(char *command, char *page)
{
	char *words[MAX_BROWSER_WORDS + 2], *rest;
	size_t count = 0;
	bool has_page = false;
	for (char *word = strtok_r(command, " \t", &rest); word && count < MAX_BROWSER_WORDS;
	     word = strtok_r(NULL, " \t", &rest)) {
		bool is_page = count && strcmp(word, "%s") == 0;
		words[count++] = is_page ? page : word;
		has_page |= is_page;
	}
	words[count] = has_page ? NULL : page;
	words[count + 1] = NULL;
	pid_t child;
	return count && start_detached(words, &child) && !fails_soon(child);
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);
	return value && *value;
}

// With no display, xdg-open would start a text browser, which cannot show the page.
static bool open_in_browser(char *page)
{
	bool has_display = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"), is_open = false;
	char *commands_to_try = formatted("%s:%s", is_set("BROWSER") ? getenv("BROWSER") : "",
					  has_display ? "xdg-open" : "");
	for (char *rest = commands_to_try; rest && !is_open;)
		is_open = open_with(strsep(&rest, ":"), page);
	free(commands_to_try);
	return is_open;
}

// There is nothing to open if the page went to a pipe or a device.
static void show(const struct arguments *arguments, const char *path)
{
	if (is_stream(path))
		return;
	char *page = realpath(path, NULL);
	printf("%s\n", page ? page : path);
	fflush(stdout);
	if (page && !argument(arguments, "no-open") && !open_in_browser(page))
		print_message("found no browser to start; open %s in one, on any machine", page);
	free(page);
}

static int run(const struct arguments *arguments)
{
	const char *given = argument(arguments, "output");
	char *folder = NULL;
	char *path = given ? allocated(strdup(given)) : default_path(arguments, &folder);
	// Such a link may have come with the recording, and lead to any file of the user's.
	struct stat file;
	if (!given && lstat(path, &file) == 0 && S_ISLNK(file.st_mode))
		exit_with_usage(arguments->command, "%s is a link; name the page with -o", path);
	int status = write_from_recordings(arguments, 0, path, write_page);
	if (status == STATUS_DONE)
		show(arguments, path);
	else if (folder)
		rmdir(folder);
	free(folder);
	free(path);
	return status;
}

static const struct cli_option options[] = {
	{ "title", 0, "TEXT", "the page's title (default: the recording's name)", VALUE_ANY },
	{ "no-open", 0, NULL, "only write the page" },
	KEEP_PRIVATE_OPTION,
	{ 0 },
};

const struct command view_command = {
	.name = "view",
	.summary = "explore the profile in a browser",
	.usage = "[OPTION]... [FILE]...",
	.description =
		"Writes one page with a flame graph, a timeline and tables, prints its path, and\n"
		"opens it with $BROWSER or xdg-open. The page needs no server or network. Without\n"
		"-o it is FILE.unspool.html in the current folder. Several files are merged.\n",
	.examples = "unspool view perf.data\n"
		    "unspool view --no-open --title 'Slow start-up' -o bug.html\n",
	.options = options,
	.groups = TAKES_ALL,
	.run = run,
};
