#include "machine/module/foreign.h"

#include "machine/kernel/kernel.h"

// A root that has no files, which leaves the finder its other ways.
#define NOWHERE "/dev/null"

// This machine has a /bin/sh too, and no build id would tell that it is not FreeBSD's.
static bool is_system_path(const char *path)
{
	static const char *const folders[] = { "/bin/", "/sbin/", "/lib/", "/libexec/", "/usr/" };
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (starts_with(path, folders[i]))
			return true;
	return false;
}

enum find_result foreign_find(const struct module *module, struct wanted_file wanted,
			      struct binary **binary)
{
	struct finder *finder = module->modules->finder;
	const struct host_paths *host = module->identity.host_paths;
	bool is_freebsd = module->kernel->origin->is_freebsd;
	enum find_result otherwise = FIND_MISSING;
	for (const char *const *folder = host ? host->debug_folders : NULL; folder && *folder;
	     folder++)
		finder_add_debug_folder(finder, *folder);
	for (const char *const *path = host ? host->files : NULL; path && *path; path++) {
		struct wanted_file on_host = wanted;
		on_host.path = *path;
		enum find_result result = finder_find(finder, &on_host, binary);
		if (result == FIND_OK)
			return result;
		otherwise = result == FIND_CHANGED ? result : otherwise;
	}
	if (!module->modules->options->sysroot && !wanted.root && !wanted.build_id.size &&
	    (host || (is_freebsd && is_system_path(wanted.path))))
		wanted.root = NOWHERE;
	if (is_freebsd) // its process numbers mean nothing here
		wanted.pid = 0;
	enum find_result result = finder_find(finder, &wanted, binary);
	return result == FIND_MISSING ? otherwise : result;
}
