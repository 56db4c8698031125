// The frames of a Sysprof capture, one at a time: what the reader and `stacktrace` share.
#pragma once

#include "model/input.h"

#define SYSPROF_FILE_HEADER_SIZE 256
#define SYSPROF_END_TIME_OFFSET 80
#define SYSPROF_INDEX_OFFSET 88 // where the file's header has the offset of the last index frame
#define SYSPROF_FRAME_HEADER_SIZE 24
#define SYSPROF_SAMPLE_HEADER_SIZE 32
#define SYSPROF_METADATA_KEY_SIZE 40
// `stacktrace` ends its output with metadata of this key where it could not follow its input.
#define SYSPROF_DAMAGE_KEY "unspool.damaged"
// The most entries that eu-stacktrace puts in a sample.
#define SYSPROF_MAX_UNWOUND 257

enum sysprof_type {
	SYSPROF_TIMESTAMP = 1,
	SYSPROF_SAMPLE = 2,
	SYSPROF_MAP = 3,
	SYSPROF_PROCESS = 4,
	SYSPROF_FORK = 5,
	SYSPROF_EXIT = 6,
	SYSPROF_JITMAP = 7,
	SYSPROF_CTRDEF = 8,
	SYSPROF_CTRSET = 9,
	SYSPROF_MARK = 10,
	SYSPROF_METADATA = 11,
	SYSPROF_LOG = 12,
	SYSPROF_FILE_CHUNK = 13,
	SYSPROF_ALLOCATION = 14,
	SYSPROF_OVERLAY = 15,
	SYSPROF_TRACE = 16,
	SYSPROF_DBUS_MESSAGE = 17,
	SYSPROF_STACK_USER = 18,
};

struct sysprof_frame {
	enum sysprof_type type;
	uint32_t size; // 0 if there is no whole frame
	int32_t pid, cpu;
	uint64_t time;
	struct cursor body; // after the header
};

bool sysprof_recognises(struct bytes head);

// `header` is the file's, whole.
static inline bool sysprof_is_big_endian(struct bytes header)
{
	return !(header.at[5] & 0x81); // a bit field
}

static inline uint64_t sysprof_take_time(struct cursor *c)
{
	int64_t time = (int64_t)take_u64(c);
	return MAX(time, 0);
}

// The frame that `c` is at.
static inline struct sysprof_frame sysprof_frame_at(struct cursor c)
{
	struct sysprof_frame frame;
	uint16_t size = take_u16(&c);
	frame.cpu = (int16_t)take_u16(&c);
	frame.pid = (int32_t)take_u32(&c);
	frame.time = sysprof_take_time(&c);
	frame.type = take_u8(&c);
	cursor_skip(&c, 7);
	frame.body = take_cursor(&c, (uint64_t)size - SYSPROF_FRAME_HEADER_SIZE);
	frame.size = c.failed || size % 8 ? 0 : size;
	return frame;
}

// Why there is no whole frame at `c`, which holds all that is left of the file.
const char *sysprof_describe_damage(struct cursor c);
bool sysprof_is_cut_frame(struct cursor c);

// A string in a field of `size` bytes, or in what is left if that is less. It need not end in NUL.
struct bytes sysprof_take_field(struct cursor *c, size_t size);

// These leave the cursor failed if the body is too short.

// The path stays where it is. `identity` gets what there is of one.
struct map sysprof_take_map(struct cursor *body, struct file_identity *identity);

struct sysprof_stack {
	int32_t tid;
	bool is_32_bit;
	struct bytes stack;
	struct bytes registers; // none if the thread had no user side
};

struct sysprof_stack sysprof_take_stack(struct cursor *body);
// No frame says which registers it has, but how many there are tells the CPUs apart.
enum arch sysprof_arch_of(const struct sysprof_stack *stack);
// Sets the sample up to be unwound. False if its registers are not those that `arch` has.
bool sysprof_set_stack(struct sample *sample, const struct sysprof_stack *stack, enum arch arch,
		       bool swap, struct arena *arena);
