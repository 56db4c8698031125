// Address spaces against a model that notes what is at every single address.
#include "machine/space.h"
#include "unit.h"

#define ADDRESSES 200
#define VERSIONS 8

struct version {
	struct space space;
	struct {
		struct module *module;
		uint64_t offset;
	} at[ADDRESSES];
};

static void check(const struct version *version)
{
	for (uint64_t address = 0; address < ADDRESSES; address++) {
		const struct mapping *found = space_find(version->space, address);
		assert_ptr_equal(found ? found->module : NULL, version->at[address].module);
		if (found)
			assert_int_equal(address - found->start + found->offset,
					 version->at[address].offset);
	}
}

static void change(struct space_pool *pool, struct version *version, uint64_t *seed)
{
	static uint64_t modules[5];
	uint64_t start = random_below(seed, ADDRESSES), size = random_below(seed, 40),
		 module = random_below(seed, 6);
	struct mapping mapping = { start, MIN(start + size, ADDRESSES), random_below(seed, 1000),
				   module < 5 ? (struct module *)&modules[module] : NULL };
	assert_true(space_map(pool, &version->space, mapping));
	for (uint64_t address = start; address < mapping.end; address++) {
		version->at[address].module = mapping.module;
		version->at[address].offset = mapping.offset + address - start;
	}
}

TEST(changes_leave_kept_versions_alone)
{
	static struct version versions[VERSIONS];
	struct space_pool pool = { 0 };
	uint64_t seed = 0;
	for (int step = 0; step < 3000; step++) {
		struct version *version = &versions[random_below(&seed, VERSIONS)];
		if (random_below(&seed, 4)) {
			change(&pool, version, &seed);
		} else {
			struct version copy = versions[random_below(&seed, VERSIONS)];
			space_keep(copy.space);
			space_release(&pool, &version->space);
			*version = copy;
		}
		for (size_t i = 0; i < VERSIONS; i++)
			check(&versions[i]);
	}
	space_pool_free(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(changes_leave_kept_versions_alone) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
