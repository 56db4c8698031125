#include "source/sysprof/frames.h"

enum {
	ABI_NONE,
	ABI_32_BIT,
	ABI_64_BIT,
};

// The registers that eu-stacktrace asks perf for.
static const struct register_set {
	enum arch arch;
	uint64_t mask;
	uint8_t count, pc; // `pc` is an index among them
} register_sets[] = {
	{ ARCH_X86_64, 0xff01ff, 17, 8 },
	{ ARCH_I386, 0x1ff, 9, 8 },
	{ ARCH_AARCH64, 0x1fff81fff, 27, 26 },
};

bool sysprof_recognises(struct bytes head)
{
	return bytes_start_with(head, "\x5e\x97\xca\xfd", 4);
}

bool sysprof_is_cut_frame(struct cursor c)
{
	size_t left = c.left;
	uint16_t size = take_u16(&c);
	return c.failed || (size > left && size % 8 == 0);
}

const char *sysprof_describe_damage(struct cursor c)
{
	return sysprof_is_cut_frame(c)
		       ? "the file ends inside a frame"
		       : "no frame starts here, so the rest of the file is left out";
}

struct bytes sysprof_take_field(struct cursor *c, size_t size)
{
	return take_text_field(c, MIN(size, c->left));
}

// A frame has no permissions, so only these names say that a map holds no code.
static bool is_data(const char *path)
{
	return starts_with(path, "[stack") || starts_with(path, "[vvar") ||
	       same_string(path, "[heap]");
}

struct map sysprof_take_map(struct cursor *body, struct file_identity *identity)
{
	struct map map = { .kind = MAP_USER, .identity = identity, .start = take_u64(body) };
	uint64_t end = take_u64(body);
	map.size = end > map.start ? end - map.start : 0;
	map.offset = take_u64(body);
	*identity = (struct file_identity){ .inode = take_u64(body) };
	map.path = take_string(body);
	map.is_data = is_data(map.path);
	// Up to seven bytes of stale padding can be here, which no real id is as short as.
	struct cursor rest = *body;
	if (rest.left > 8 && take_u8(&rest) == '@')
		identity->build_id = build_id_from_hex(sysprof_take_field(&rest, rest.left));
	return map;
}

struct sysprof_stack sysprof_take_stack(struct cursor *body)
{
	struct sysprof_stack stack;
	uint64_t size = take_u64(body);
	stack.tid = (int32_t)take_u32(body);
	cursor_skip(body, 4);
	stack.stack = take_bytes(body, size);
	uint32_t count = take_u32(body), abi = take_u32(body);
	stack.registers = take_array(body, count, sizeof(uint64_t));
	stack.is_32_bit = abi == ABI_32_BIT;
	if (abi == ABI_NONE)
		stack.registers.size = 0;
	return stack;
}

enum arch sysprof_arch_of(const struct sysprof_stack *stack)
{
	for (size_t i = 0; i < ARRAY_SIZE(register_sets); i++)
		if (register_sets[i].count * sizeof(uint64_t) == stack->registers.size &&
		    (register_sets[i].arch != ARCH_I386 || stack->is_32_bit))
			return register_sets[i].arch;
	return ARCH_UNKNOWN;
}

bool sysprof_set_stack(struct sample *sample, const struct sysprof_stack *stack, enum arch arch,
		       bool swap, struct arena *arena)
{
	const struct register_set *set = register_sets;
	while (set < register_sets + ARRAY_SIZE(register_sets) && set->arch != arch)
		set++;
	sample->mode = MODE_USER;
	sample->flags = SAMPLE_WANTS_UNWINDING;
	if (set == register_sets + ARRAY_SIZE(register_sets) ||
	    stack->registers.size < set->count * sizeof(uint64_t) ||
	    !(sample->registers = native_words(stack->registers, swap, arena)))
		return false;
	sample->register_mask = set->mask;
	sample->ip = sample->registers[set->pc];
	sample->stack = stack->stack;
	// Nothing says how much the kernel could copy, and a short dump is the usual cause.
	sample->flags |= SAMPLE_HAS_IP | (stack->stack.size ? SAMPLE_STACK_FULL : 0) |
			 (stack->is_32_bit ? SAMPLE_32_BIT : 0);
	return true;
}
