// Which processes are recorded: some, with or without their descendants; a cgroup's; or all.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/table.h"
#include "record/cgroup.h"
#include "record/request.h"

static struct unspool_error *add_pids(struct request *request, const char *list)
{
	for (const char *at = list; *(at += strspn(at, ", "));) {
		char *end;
		long given = strtol(at, &end, 10);
		if (given <= 0 || given > INT32_MAX || (*end && !strchr(", ", *end)))
			return error_new(UNSPOOL_ERROR_USAGE, "'%s' is no list of process ids",
					 list);
		at = end;
		int32_t pid = (int32_t)process_status((int32_t)given, "Tgid");
		if (pid <= 0)
			return error_new(UNSPOOL_ERROR_NOT_FOUND, "there is no process %ld", given);
		bool is_new = true;
		vec_for_each(known, &request->pids)
			is_new &= *known != pid;
		TRY_ALLOC(!is_new || vec_push(&request->pids, pid));
	}
	return NULL;
}

bool add_descendants(struct id_list *pids)
{
	AUTO_VEC struct id_list all = { 0 }, parents = { 0 };
	CLEANUP(table_free) struct table by_parent = { 0 };
	if (!list_processes(&all))
		return false;
	vec_for_each(pid, &all) {
		int32_t parent = (int32_t)process_status(*pid, "PPid");
		bool is_passed_over = *pid == getpid() || process_has_exited(*pid);
		for (size_t i = 0; i < pids->count; i++)
			is_passed_over |= pids->at[i] == *pid;
		parent = is_passed_over ? -1 : parent;
		if (table_push(&by_parent, hash_u64(is_passed_over ? -*pid : parent), &parents,
			       parent) == NONE)
			return false;
	}
	for (size_t i = 0; i < pids->count; i++) {
		int32_t parent = pids->at[i];
		table_for_each_match(index, &by_parent, hash_u64(parent))
			if (parents.at[index] == parent && !vec_push(pids, all.at[index]))
				return false;
	}
	return true;
}

static struct unspool_error *open_cgroup(struct request *request, const char *name)
{
	const char *folder;
	TRY(cgroup_find(name, &request->arena, &folder));
	request->cgroup_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (request->cgroup_fd < 0)
		return error_system(errno, "%s", folder);
	request->cgroup = folder;
	return NULL;
}

struct unspool_error *request_add_targets(struct request *request,
					  const struct unspool_live_opts *options)
{
	TRY(add_pids(request, options->pids ? options->pids : ""));
	if (!!request->pids.count + !!options->cgroup +
		    !!(options->flags & UNSPOOL_LIVE_ALL_CPUS) !=
	    1)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "record either some processes, a cgroup or all CPUs");
	return options->cgroup ? open_cgroup(request, options->cgroup) : NULL;
}

bool request_list_processes(const struct request *request, struct id_list *pids)
{
	if (request->cgroup)
		return cgroup_list_processes(request->cgroup, pids);
	vec_for_each(pid, &request->pids)
		if (!vec_push(pids, *pid))
			return false;
	return request->pids.count || list_processes(pids);
}
