// Stacks that differ stay apart, also where their hashes are the same.
#include "profile/stacks.h"
#include "unit.h"

// Among so many, some 75 pairs have one hash.
#define STACKS 800000
#define DEPTH 3

static uint32_t add(struct stacks *stacks, uint32_t number)
{
	struct frame frames[DEPTH] = { { .offset = number % 1000, .module = 3 },
				       { .offset = number / 1000, .module = 4 },
				       marker_frame(END_ENTRY) };
	return stacks_add(stacks, frames, DEPTH, stack_hash(frames, DEPTH));
}

static size_t count_collisions(const struct stacks *stacks)
{
	size_t count = 0;
	vec_for_each(node, &stacks->nodes)
		table_for_each_match(other, &stacks->node_table, node->path_hash)
			count += other < node - stacks->nodes.at;
	return count;
}

TEST(each_stack_has_a_node_of_its_own)
{
	struct stacks stacks = { 0 };
	for (int round = 0; round < 2; round++) {
		for (uint32_t number = 0; number < STACKS; number++) {
			uint32_t node = add(&stacks, number);
			struct stack_node leaf = stacks.nodes.at[node];
			struct frame frame = stacks_frame(&stacks, leaf.frame);
			assert_int_equal(frame.offset, number % 1000);
			assert_int_equal(
				stacks_frame(&stacks, stacks.nodes.at[leaf.parent].frame).offset,
				number / 1000);
			assert_int_equal(stacks_add_call(&stacks, leaf.parent, &frame), node);
		}
		assert_int_equal(stacks.nodes.count, 1 + STACKS / 1000 + STACKS);
	}
	assert_true(count_collisions(&stacks) > 0);
	stacks_free(&stacks);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_stack_has_a_node_of_its_own) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
