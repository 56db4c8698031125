#include "record/cgroup.h"

#include <fts.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define HEX_DIGITS "0123456789abcdef"

// Where the unified hierarchy is: on most machines, and on those that also have the old ones.
static const char *const roots[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

// Gives the part of one folder's name that names a container, or nothing.
static struct bytes container_in_folder(const char *folder, size_t length)
{
	static const struct {
		const char *prefix, *suffix;
	} named[] = { { "lxc.payload.", "" }, { "systemd-nspawn@", ".service" } };
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		size_t prefix = strlen(named[i].prefix), suffix = strlen(named[i].suffix);
		if (starts_with(folder, named[i].prefix) && length > prefix + suffix)
			return (struct bytes){ (const uint8_t *)folder + prefix,
					       length - prefix - suffix };
	}
	// Docker, Podman, containerd and CRI-O have ID or RUNTIME-ID.scope. Conmon runs beside one.
	const char *dash = memrchr(folder, '-', length), *id = dash ? dash + 1 : folder;
	bool is_id = strspn(id, HEX_DIGITS) == ID_DIGITS && !memmem(folder, length, "conmon", 6);
	return (struct bytes){ (const uint8_t *)id, is_id ? SHORT_ID_DIGITS : 0 };
}

// `*end` is set to the end of the container's folder within the text.
static struct container_name find_container(const char *cgroups, const char **end)
{
	struct container_name name = { "" };
	for (const char *at = cgroups; (at = strchr(at, '/'));) {
		size_t length = strcspn(++at, "/\n");
		struct bytes found = container_in_folder(at, length);
		if (!found.size)
			continue;
		snprintf(name.text, sizeof name.text, "%.*s", (int)found.size, found.at);
		*end = at + length;
	}
	return name;
}

struct container_name container_in(const char *cgroups)
{
	const char *end;
	return find_container(cgroups, &end);
}

bool container_of_process(int32_t pid, struct container_name *name)
{
	CLEANUP(text_free) struct text text = { 0 };
	const char *cgroups = read_thread_file(pid, pid, "cgroup", &text);
	*name = container_in(cgroups ? cgroups : "");
	// A process that has exited is shown in the root of each old hierarchy.
	return cgroups && (*name->text || !process_has_exited(pid));
}

static bool is_cgroup(const char *folder)
{
	struct statfs status;
	return folder && statfs(folder, &status) == 0 &&
	       (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

// NULL if there is none.
static const char *folder_of_path(const char *path, size_t length, struct arena *arena)
{
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		const char *folder = arena_format(arena, "%s/%.*s", roots[i], (int)length, path);
		if (is_cgroup(roots[i]) && is_cgroup(folder))
			return folder;
	}
	return NULL;
}

static const char *folder_of_container(const char *wanted, struct arena *arena)
{
	CLEANUP(text_free) struct text text = { 0 };
	AUTO_VEC struct id_list pids = { 0 };
	bool is_id = !wanted[strspn(wanted, HEX_DIGITS)];
	if (!list_processes(&pids))
		return NULL;
	vec_for_each(pid, &pids) {
		const char *cgroups = read_thread_file(*pid, *pid, "cgroup", &text), *end = NULL;
		const char *line = cgroups ? strstr(cgroups, "0::/") : NULL;
		struct container_name name = find_container(line ? line : "", &end);
		if (end && !strncmp(name.text, wanted, is_id ? SHORT_ID_DIGITS : sizeof name.text))
			return folder_of_path(line + strlen("0::/"), end - line - strlen("0::/"),
					      arena);
	}
	return NULL;
}

struct unspool_error *cgroup_find(const char *name, struct arena *arena, const char **folder)
{
	*folder = is_cgroup(name) ? arena_copy_string(arena, name) : NULL;
	if (!*folder && *name)
		*folder = folder_of_path(name, strlen(name), arena)
				  ?: folder_of_container(name, arena);
	return *folder ? NULL
		       : error_new(UNSPOOL_ERROR_NOT_FOUND,
				   "there is no cgroup '%s', and no such container runs; "
				   "/proc/PID/cgroup has a process's",
				   name);
}

static bool add_members(const char *folder, struct id_list *pids)
{
	CLEANUP(text_free) struct text text = { 0 };
	AUTO_FREE char *path = memory_format("%s/cgroup.procs", folder);
	char *rest = path && file_read(path, &text) == 0 && text_string(&text) ? text.at : NULL;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		int32_t pid = (int32_t)strtol(line, NULL, 10);
		if (pid > 0 && !vec_push(pids, pid))
			return false;
	}
	return path;
}

bool cgroup_list_processes(const char *folder, struct id_list *pids)
{
	FTS *tree = fts_open((char *[]){ (char *)folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	bool is_listed = tree;
	for (const FTSENT *entry; is_listed && (entry = fts_read(tree));)
		is_listed = entry->fts_info != FTS_D || add_members(entry->fts_path, pids);
	if (tree)
		fts_close(tree);
	return is_listed;
}
