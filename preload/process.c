// What the recorder needs to make sense of a stack. The kernel would report it only through perf
// events, which may be forbidden, and a short process is gone before /proc can be read from
// outside.
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

#pragma weak _r_debug

#define NS_PER_MILLISECOND UINT64_C(1000000)
#define NAME_INTERVAL NS_PER_MILLISECOND
// Code that a program maps by itself, as a JIT compiler does, is found after this long.
#define MAPS_INTERVAL (1000 * NS_PER_MILLISECOND)
// The linker allocates many times for each library, and has nothing new to show between them.
#define LINKER_INTERVAL NS_PER_MILLISECOND
#define MAX_KNOWN_MAPS 4096 // Any more are reported again each time.
#define MAX_LINE 8192

struct known_maps {
	size_t count;
	struct {
		uint64_t start, hash;
	} at[MAX_KNOWN_MAPS];
};

uintptr_t linker_start, linker_size;
atomic_bool has_linker_run;

// The ring's lock guards these.
static int32_t last_pid; // After a fork, this is the nearest ancestor that the recorder knows.
static uint64_t maps_read_at;
static struct known_maps lists[2], *known = lists;

void process_start(void)
{
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_BASE);
	if (!header) // The linker was run as the program.
		header = (const ElfW(Ehdr) *)_r_debug.r_ldbase;
	if (!header)
		return;
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
	linker_start = (uintptr_t)header;
	for (size_t i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_LOAD)
			linker_size = segments[i].p_vaddr + segments[i].p_memsz;
}

static void tell_of_process(const char *name)
{
	struct heap_record *record = last_pid ? ring_reserve(HEAP_RECORD_FORK, 0) : NULL;
	if (record) {
		record->address = last_pid;
		ring_commit(record, 0);
	} else {
		ring_write_text(HEAP_RECORD_EXEC, name);
	}
	last_pid = process.pid;
	process.code_version = ++ring->last_code_version;
	maps_read_at = known->count = 0;
}

void tell_of_thread(void)
{
	bool is_new_process = !process.pid;
	if (is_new_process)
		process.pid = getpid();
	if (is_new_process || self.pid != process.pid) {
		self.pid = process.pid;
		self.tid = (int32_t)syscall(SYS_gettid);
		self.named_at = 0;
		self.name[0] = '\0';
	}
	if (self.named_at && ring_time() - self.named_at < NAME_INTERVAL)
		return;
	char name[sizeof self.name] = "";
	prctl(PR_GET_NAME, name);
	if (is_new_process)
		tell_of_process(name);
	if (strcmp(name, self.name) != 0)
		ring_write_text(HEAP_RECORD_NAME, name);
	memcpy(self.name, name, sizeof name);
	self.named_at = ring_time();
}

// Both lists are in the order of addresses, and `*passed` says how far we are in the old one.
static void tell_of_map(const char *line, struct known_maps *fresh, size_t *passed)
{
	const char *permissions = strchr(line, ' ');
	if (!permissions || strnlen(permissions, 4) < 4 || permissions[3] != 'x')
		return;
	uint64_t start = take_hex(&(const char *){ line }), hash = 0;
	for (const char *at = line; *at; at++)
		hash = hash_of_address(hash ^ (uint8_t)*at) + (hash >> 32);
	while (*passed < known->count && known->at[*passed].start < start)
		++*passed;
	if (*passed == known->count || known->at[*passed].hash != hash) {
		ring_write_text(HEAP_RECORD_MAP, line);
		process.code_version = ++ring->last_code_version;
	}
	if (fresh->count < MAX_KNOWN_MAPS) {
		fresh->at[fresh->count].start = start;
		fresh->at[fresh->count++].hash = hash;
	}
}

static void read_maps(int fd)
{
	static char text[MAX_LINE]; // The thread's stack may be small.
	struct known_maps *fresh = known == lists ? lists + 1 : lists;
	size_t passed = fresh->count = 0;
	for (long got, kept = 0;
	     (got = syscall(SYS_read, fd, text + kept, sizeof text - kept)) > 0;) {
		char *line = text, *end = text + kept + got;
		for (char *newline; (newline = memchr(line, '\n', end - line));
		     line = newline + 1) {
			*newline = '\0';
			tell_of_map(line, fresh, &passed);
		}
		kept = end - line;
		memmove(text, line, kept);
	}
	known = fresh;
}

void tell_of_code(uintptr_t ip)
{
	uint64_t interval = MAPS_INTERVAL;
	if (atomic_load_explicit(&has_linker_run, memory_order_relaxed))
		interval = ip - linker_start < linker_size ? LINKER_INTERVAL : 0;
	if (maps_read_at && ring_time() - maps_read_at < interval)
		return;
	atomic_store(&has_linker_run, ip - linker_start < linker_size);
	maps_read_at = ring_time();
	// The first thread has no maps to show once it has exited.
	int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	read_maps(fd);
	syscall(SYS_close, fd);
}
