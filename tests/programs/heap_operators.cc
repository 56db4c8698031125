// Leaks 1 + 2 + 4 + 64 + 128 bytes through C++'s operators, and frees 1,088.
#include <cstdlib>
#include <new>

struct alignas(64) wide {
	char bytes[64];
};

static void *volatile last;
static volatile size_t too_much = size_t(1) << 62;

extern "C" __attribute__((noinline)) void operators()
{
	try {
		last = operator new(too_much);
		abort();
	} catch (const std::bad_alloc &) {
	}
	last = new char;
	last = new char[2];
	last = new (std::nothrow) int;
	last = new wide;
	last = new (std::nothrow) wide[2];
	delete[] static_cast<char *>(last = new char[1024]);
	delete static_cast<wide *>(last = new wide);
}

int main()
{
	operators();
}
