#include "record/process.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

// The numbers that name entries of a folder; none if it is gone.
static bool list_ids(const char *folder, struct id_list *ids)
{
	DIR *listing = opendir(folder);
	bool is_listed = true;
	for (const struct dirent *entry; listing && is_listed && (entry = readdir(listing));) {
		int32_t id = (int32_t)strtol(entry->d_name, NULL, 10);
		is_listed = id <= 0 || vec_push(ids, id);
	}
	if (listing)
		closedir(listing);
	return is_listed;
}

bool list_processes(struct id_list *pids)
{
	return list_ids("/proc", pids);
}

bool list_threads(int32_t pid, struct id_list *tids)
{
	AUTO_FREE char *folder = memory_format("/proc/%" PRId32 "/task", pid);
	return folder && list_ids(folder, tids);
}

char *read_thread_file(int32_t pid, int32_t tid, const char *name, struct text *text)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%" PRId32 "/task/%" PRId32 "/%s", pid, tid, name);
	text->size = 0;
	return file_read(path, text) == 0 && text_string(text) ? text->at : NULL;
}

// What follows the key on its line; NULL if there is none.
static const char *status_value(const char *status, const char *key)
{
	char start[32];
	snprintf(start, sizeof start, "\n%s:\t", key);
	const char *line = status ? strstr(status, start) : NULL;
	return line ? line + strlen(start) : NULL;
}

long process_status(int32_t pid, const char *key)
{
	CLEANUP(text_free) struct text text = { 0 };
	const char *value = status_value(read_thread_file(pid, pid, "status", &text), key);
	return value ? strtol(value, NULL, 10) : -1;
}

// The first thread is also a zombie while others run on without it.
bool process_has_exited(int32_t pid)
{
	CLEANUP(text_free) struct text text = { 0 };
	const char *status = read_thread_file(pid, pid, "status", &text);
	const char *state = status_value(status, "State"),
		   *threads = status_value(status, "Threads");
	if (!state || !threads)
		return kill(pid, 0) != 0 && errno == ESRCH;
	return *state == 'Z' && strtol(threads, NULL, 10) <= 1;
}

// The line is "PID (NAME) STATE", ten numbers, and then the four times.
bool process_times(int32_t pid, struct process_times *times)
{
	char path[32];
	CLEANUP(text_free) struct text text = { 0 };
	snprintf(path, sizeof path, "/proc/%" PRId32 "/stat", pid);
	const char *rest =
		file_read(path, &text) == 0 && text_string(&text) ? strrchr(text.at, ')') : NULL;
	unsigned long long user, system, child_user, child_system;
	if (!rest ||
	    sscanf(rest, ") %*c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu %llu %llu %llu", &user,
		   &system, &child_user, &child_system) != 4)
		return false;
	uint64_t tick = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
	*times = (struct process_times){ (user + child_user) * tick,
					 (system + child_system) * tick };
	return true;
}

long kernel_setting(const char *name, long otherwise)
{
	CLEANUP(text_free) struct text value = { 0 };
	AUTO_FREE char *path = memory_format("/proc/sys/kernel/%s", name);
	return path && file_read(path, &value) == 0 && value.size && text_string(&value)
		       ? strtol(value.at, NULL, 10)
		       : otherwise;
}
