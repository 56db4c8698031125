// Starting a program with the library: where that is, and which programs cannot take it.
#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/heap/sampler.h"
#include "record/heap_paths.h"

#define DEFAULT_PATH "/bin:/usr/bin"
#define MAX_SCRIPT_DEPTH 4 // The kernel follows no more.
#define MAX_SCRIPT_LINE 256

// Returns NULL if there is none, which exec will say.
static char *find_program(const char *program)
{
	if (strchr(program, '/'))
		return memory_copy_string(program);
	for (const char *at = getenv("PATH") ? getenv("PATH") : DEFAULT_PATH;; at++) {
		int length = (int)strcspn(at, ":");
		char *path = memory_format("%.*s%s%s", length, at, length ? "/" : "", program);
		struct stat status;
		if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path, X_OK) == 0)
			return path;
		free(path);
		if (!*(at += length))
			return NULL;
	}
}

// The dynamic linker has none itself, and can be run as a program. It has a name as a library.
static const char *fault_of_elf(Elf *elf, struct bytes file)
{
	size_t count;
	if (elf_getphdrnum(elf, &count) != 0)
		return NULL;
	if (gelf_getclass(elf) != ELFCLASS64)
		return "is a 32-bit program";
	bool is_dynamic = false;
	GElf_Phdr segment;
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++) {
		struct cursor c = cursor_at(file, segment.p_offset, false);
		struct bytes bytes = take_bytes(&c, segment.p_filesz);
		if (segment.p_type == PT_INTERP && bytes.size &&
		    memmem(bytes.at, bytes.size, "ld-musl", strlen("ld-musl")))
			return "is linked with musl, not glibc";
		is_dynamic |= segment.p_type == PT_INTERP;
		for (c = cursor_over(bytes, false); segment.p_type == PT_DYNAMIC && c.left;
		     take_u64(&c))
			is_dynamic |= take_u64(&c) == DT_SONAME;
	}
	return is_dynamic ? NULL : "is linked statically";
}

static bool needs_asan(Elf *elf)
{
	GElf_Shdr header;
	GElf_Dyn entry;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		bool is_dynamic = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC;
		Elf_Data *data = is_dynamic ? elf_getdata(section, NULL) : NULL;
		for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
			const char *name =
				entry.d_tag == DT_NEEDED
					? elf_strptr(elf, header.sh_link, entry.d_un.d_val)
					: NULL;
			if (name && strstr(name, "asan") &&
			    (starts_with(name, "libasan.") || starts_with(name, "libclang_rt.")))
				return true;
		}
	}
	return false;
}

// Says why the library cannot get into the program, or returns NULL.
static const char *fault_of(int fd, struct bytes file)
{
	struct stat status;
	if (fstat(fd, &status) == 0 && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
					(status.st_mode & S_ISGID && status.st_gid != getgid())))
		return "is setuid or setgid";
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const char *fault = elf_kind(elf) != ELF_K_ELF ? NULL
			    : needs_asan(elf)	       ? "uses AddressSanitizer"
						       : fault_of_elf(elf, file);
	elf_end(elf);
	return fault;
}

static struct unspool_error *check_file(const char *path, int depth)
{
	CLEANUP(file_close) int fd = -1;
	CLEANUP(file_unmap) struct mapped_file file = { 0 };
	if (file_open_regular(path, &fd) != 0 || file_map_descriptor(fd, &file) != 0)
		return NULL;
	if (bytes_start_with(file.bytes, "#!", 2)) {
		char line[MAX_SCRIPT_LINE] = "", *rest;
		memcpy(line, file.bytes.at + 2, MIN(file.bytes.size - 2, sizeof line - 1));
		const char *interpreter = strtok_r(line, " \t\n", &rest);
		return interpreter && depth < MAX_SCRIPT_DEPTH ? check_file(interpreter, depth + 1)
							       : NULL;
	}
	const char *fault = fault_of(fd, file.bytes);
	return fault ? error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "%s %s, so --heap cannot preload its library; record with -e "
				 "page-faults to see where its memory grows",
				 path, fault)
		     : NULL;
}

struct unspool_error *heap_check_program(const char *program)
{
	AUTO_FREE char *path = find_program(program);
	return path ? check_file(path, 0) : NULL;
}

// It looks in a build folder, in an installed tree that may have been moved, and where it belongs.
static char *find_library(void)
{
	static const char *const folders[] = { "preload", HEAP_FOLDER_FROM_COMMAND };
	AUTO_FREE char *command = realpath("/proc/self/exe", NULL);
	for (size_t i = 0; command && i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *path =
			memory_format("%.*s%s/" HEAP_LIBRARY, (int)(base_name(command) - command),
				      command, folders[i]);
		char *found = path ? realpath(path, NULL) : NULL;
		if (found)
			return found;
	}
	return realpath(HEAP_FOLDER "/" HEAP_LIBRARY, NULL);
}

// The ring has no name of its own, so nothing is left behind however the recorder ends.
struct unspool_error *heap_make_environment(struct heap_sampler *heap)
{
	struct recorder *recorder = heap->sampler.recorder;
	struct arena *arena = &recorder->input.strings.arena;
	AUTO_FREE char *library = find_library();
	if (!library)
		return error_new(UNSPOOL_ERROR_NOT_FOUND,
				 "--heap needs " HEAP_FOLDER "/" HEAP_LIBRARY ", which is not "
				 "there; it is built for x86-64 and AArch64 with glibc");
	if (strpbrk(library, " :"))
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "%s cannot be preloaded, since its path has a space or a colon",
				 library);
	const char *others = getenv("LD_PRELOAD");
	const char **variables = arena_zeroed(arena, 3, sizeof *variables);
	TRY_ALLOC(variables);
	variables[0] = arena_format(arena, "LD_PRELOAD=%s%s%s", library, others ? ":" : "",
				    others ? others : "");
	variables[1] = arena_format(arena, HEAP_VARIABLE "=%" PRIx64 "/proc/%d/fd/%d",
				    heap->ring->token, getpid(), heap->ring_fd);
	TRY_ALLOC(variables[0] && variables[1]);
	recorder->environment = variables;
	return NULL;
}
