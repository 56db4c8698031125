// Lists the Python frames of a thread that stands still: see model/python_frames.h. The BPF program
// does so at a sample, and the reader for a thread that is still waiting.
//
// The verifier checks a PYTHON_WALK_STEP just once, however often a loop calls it. Such a function
// can only take numbers, so the state of a walk is kept outside. Whoever includes this defines that
// macro, barrier_var() and `unaligned_u64` first, and the four functions that are only declared
// here.
#pragma once

#include "model/python_frames.h"

#define MAX_PYTHON_THREADS 2048 // This many thread states and interpreters are searched.

// A larger text is left for the reader to get from the process.
#define MAX_COPY_SIZE 4096
#define LAST_PLACE_FOR_COPY \
	(MAX_PYTHON_SAMPLE_SIZE - sizeof(struct python_copy) - MAX_COPY_SIZE - 8)

#define FIRST_OWNER_OUTSIDE_PYTHON 3 // From 3.12, such a frame only marks an entry from C.
#define STACK_REFERENCE_TAGS 3

// A pthread_t is the thread pointer on x86-64, and less than this far below it on AArch64.
#define MAX_PTHREAD_SIZE 4096

struct python_walk {
	struct python_layout layout;
	__u64 thread_pointer;
	__u64 interpreter, thread; // The search goes on from these.
	__u64 frame, c_frame;
	__u64 file, file_digest; // These are of the last frame, since the next often shares them.
	__u32 count;
	__u32 size; // So many bytes of the_python_frames() are filled.
	__u8 head[MAX_PYTHON_HEAD_SIZE + sizeof(__u64)];
};

struct python_frames {
	union {
		struct python_frame at[MAX_PYTHON_SAMPLE_SIZE / sizeof(struct python_frame)];
		__u8 bytes[MAX_PYTHON_SAMPLE_SIZE];
	};
};

// These are hints, and any CPU may overwrite any entry.
struct python_hints {
	__u64 threads[4096]; // This is the thread state that was found last, by thread id.
	__u32 codes[32768]; // These are hashes of the code objects that samples have had copies of.
};

static struct python_walk *the_python_walk(void);
static struct python_frames *the_python_frames(void);
static struct python_hints *the_python_hints(void);
// Returns 0 if all of it could be read, and gives zeros otherwise.
static long python_read(void *to, __u32 size, __u64 address);

#define SLOT_OF(array, key) (&(array)[(key) % (sizeof(array) / sizeof *(array))])

// Returns 0 if it cannot be read.
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;
	python_read(&word, sizeof word, address);
	return word;
}

static __always_inline __u64 field_of(const struct python_walk *walk, __u64 address,
				      enum python_field field)
{
	return user_word(address + walk->layout.at[field]);
}

static __always_inline int read_head(struct python_walk *walk, __u64 address, __u64 size)
{
	return !python_read(walk->head, size % MAX_PYTHON_HEAD_SIZE, address);
}

static __always_inline __u64 head_field(const struct python_walk *walk, enum python_field field)
{
	return *(const unaligned_u64 *)&walk->head[walk->layout.at[field] % MAX_PYTHON_HEAD_SIZE];
}

static __always_inline int is_entry_marker(const struct python_walk *walk)
{
	return walk->layout.minor >= 12 &&
	       (__u8)head_field(walk, PYTHON_FRAME_ENTRY) >= FIRST_OWNER_OUTSIDE_PYTHON;
}

// A _PyCFrame of 3.11 has a flag, its current frame and the one before it. 3.12 drops the flag.
static __always_inline __u64 frame_of_c_frame(const struct python_walk *walk)
{
	return user_word(walk->c_frame + (walk->layout.minor == 11 ? 8 : 0));
}

// Starts the walk at a thread state, if that is this thread's and has frames. One that has none may
// have been freed, or made by this thread for another.
PYTHON_WALK_STEP int python_start_at(__u64 thread)
{
	struct python_walk *walk = the_python_walk();
	if (!walk ||
	    walk->thread_pointer - field_of(walk, thread, PYTHON_THREAD_ID) >= MAX_PTHREAD_SIZE)
		return 0;
	walk->frame = walk->c_frame = field_of(walk, thread, PYTHON_THREAD_FRAME);
	if (walk->layout.minor == 11 || walk->layout.minor == 12)
		walk->frame = frame_of_c_frame(walk);
	return read_head(walk, walk->frame, walk->layout.frame_size) &&
	       (!is_entry_marker(walk) || head_field(walk, PYTHON_FRAME_CALLER));
}

// Moves on to the next thread state, or the next interpreter. Returns 0 at the end.
PYTHON_WALK_STEP int python_next_thread(void)
{
	struct python_walk *walk = the_python_walk();
	if (!walk || (!walk->thread && !walk->interpreter))
		return 0;
	if (walk->thread) {
		walk->thread = field_of(walk, walk->thread, PYTHON_THREAD_NEXT);
	} else {
		walk->thread = field_of(walk, walk->interpreter, PYTHON_INTERPRETER_THREADS);
		walk->interpreter = field_of(walk, walk->interpreter, PYTHON_INTERPRETER_NEXT);
	}
	return 1;
}

PYTHON_WALK_STEP int python_find_thread(__u32 tid)
{
	struct python_walk *walk = the_python_walk();
	struct python_hints *hints = the_python_hints();
	if (!walk || !hints)
		return 0;
	__u64 *hint = SLOT_OF(hints->threads, tid);
	if (*hint && python_start_at(*hint))
		return 1;
	walk->thread = 0;
	walk->interpreter = field_of(walk, walk->layout.runtime, PYTHON_RUNTIME_INTERPRETERS);
	for (int i = 0; i < MAX_PYTHON_THREADS && python_next_thread(); i++) {
		if (python_start_at(walk->thread)) {
			*hint = walk->thread;
			return 1;
		}
	}
	return 0;
}

static __always_inline __u64 digest_of(const struct python_walk *walk, __u64 address,
				       enum python_text text)
{
	struct python_text_head head;
	struct python_text_tail tail = { 0 };
	if (python_read(&head, sizeof head, address + PYTHON_TEXT_HEAD_OFFSET))
		return 0;
	struct python_text_extent extent = python_text_extent(&head, text, walk->layout.minor);
	__u64 size = extent.size;
	barrier_var(size); // The verifier has to see the bound on the very register that is passed.
	if (size > sizeof tail)
		size = sizeof tail;
	if (python_read(&tail, size, address + extent.offset + extent.size - size))
		return 0;
	return python_digest(&tail, extent.size);
}

static __always_inline void mark_code(struct python_walk *walk, struct python_frame *frame)
{
	read_head(walk, frame->code, walk->layout.code_size); // Zeros match no code object.
	__u32 line = head_field(walk, PYTHON_CODE_FIRST_LINE);
	__u64 name = head_field(walk, PYTHON_CODE_NAME), file = head_field(walk, PYTHON_CODE_FILE);
	__u64 lines = head_field(walk, PYTHON_CODE_LINES);
	if (file != walk->file)
		walk->file_digest = digest_of(walk, walk->file = file, PYTHON_TEXT_FILE);
	frame->marks[PYTHON_TEXT_FILE] = python_mark(file, line, walk->file_digest);
	frame->marks[PYTHON_TEXT_NAME] =
		python_mark(name, line, digest_of(walk, name, PYTHON_TEXT_NAME));
	frame->marks[PYTHON_TEXT_LINES] =
		python_mark(lines, line, digest_of(walk, lines, PYTHON_TEXT_LINES));
}

// Completes the frame that was listed last.
PYTHON_WALK_STEP int python_mark_frame(void)
{
	struct python_walk *walk = the_python_walk();
	struct python_frames *frames = the_python_frames();
	if (!walk || !frames)
		return 0;
	mark_code(walk, SLOT_OF(frames->at, walk->count - 1));
	return 1;
}

// Returns 0 if the sample has no more room.
PYTHON_WALK_STEP int python_copy(__u64 address, __u64 size)
{
	struct python_walk *walk = the_python_walk();
	struct python_frames *frames = the_python_frames();
	if (!walk || !frames)
		return 0;
	__u64 place = walk->size;
	barrier_var(place);
	if (place > LAST_PLACE_FOR_COPY)
		return 0;
	struct python_copy *copy = (void *)&frames->bytes[place];
	if (size <= MAX_COPY_SIZE && !python_read(copy + 1, size, address)) {
		*copy = (struct python_copy){ address, size };
		walk->size += sizeof *copy + ((size + 7) & ~7);
	}
	return 1;
}

static __always_inline int copy_text(const struct python_walk *walk, enum python_text text)
{
	__u64 address = head_field(walk, PYTHON_CODE_NAME + text);
	struct python_text_head head;
	if (python_read(&head, sizeof head, address + PYTHON_TEXT_HEAD_OFFSET))
		return 1;
	struct python_text_extent extent = python_text_extent(&head, text, walk->layout.minor);
	__u64 size = extent.offset + extent.size, least = PYTHON_TEXT_HEAD_OFFSET + sizeof head;
	return python_copy(address, size < least ? least : size);
}

// Copies a frame's code object, unless an earlier sample did. Returns 0 if there is no more room.
PYTHON_WALK_STEP int python_copy_code(__u32 pid, __u32 index)
{
	struct python_walk *walk = the_python_walk();
	struct python_frames *frames = the_python_frames();
	struct python_hints *hints = the_python_hints();
	if (!walk || !frames || !hints || index >= walk->count)
		return 0;
	const struct python_frame *frame = SLOT_OF(frames->at, index);
	__u64 hash = python_mix(frame->code, pid);
	for (int text = 0; text < PYTHON_TEXT_COUNT; text++)
		hash = python_mix(hash, frame->marks[text]);
	__u32 *copied = SLOT_OF(hints->codes, hash >> 32);
	if (*copied == (__u32)hash || !read_head(walk, frame->code, walk->layout.code_size))
		return 1;
	if (!python_copy(frame->code, walk->layout.code_size) ||
	    !copy_text(walk, PYTHON_TEXT_NAME) || !copy_text(walk, PYTHON_TEXT_FILE) ||
	    !copy_text(walk, PYTHON_TEXT_LINES))
		return 0;
	*copied = hash;
	return 1;
}

// Adds the copies and the count to the frames, and returns the size of all that.
PYTHON_WALK_STEP int python_finish(__u32 pid)
{
	struct python_walk *walk = the_python_walk();
	struct python_frames *frames = the_python_frames();
	if (!walk || !frames || !walk->count)
		return 0;
	walk->size = walk->count * sizeof(struct python_frame);
	for (__u32 i = 0; i < MAX_PYTHON_FRAMES && python_copy_code(pid, i); i++)
		continue;
	*(__u64 *)&frames->bytes[walk->size & (MAX_PYTHON_SAMPLE_SIZE - 8)] = walk->count;
	return walk->size + sizeof(__u64);
}

// Takes the head of a frame whose caller is `walk->frame`.
static __always_inline __u64 anchor_of(struct python_walk *walk)
{
	if (walk->layout.minor < 11)
		return PYTHON_NO_ANCHOR;
	if (walk->layout.minor > 11 || !(__u8)head_field(walk, PYTHON_FRAME_ENTRY))
		return 0;
	__u64 anchor = walk->c_frame;
	walk->c_frame = user_word(anchor + 16);
	if (frame_of_c_frame(walk) == walk->frame)
		return anchor;
	// The evaluator is still linking the frame in, so go on from the one that called it.
	walk->frame = frame_of_c_frame(walk);
	return PYTHON_NO_ANCHOR;
}

// Returns 0 once there are no more frames, or no more room.
PYTHON_WALK_STEP int python_step(void)
{
	struct python_walk *walk = the_python_walk();
	struct python_frames *frames = the_python_frames();
	if (!walk || !frames || !walk->frame ||
	    !read_head(walk, walk->frame, walk->layout.frame_size))
		return 0;
	__u64 address = walk->frame;
	walk->frame = head_field(walk, PYTHON_FRAME_CALLER);
	if (is_entry_marker(walk)) {
		struct python_frame *called = SLOT_OF(frames->at, walk->count - 1);
		if (walk->count && !called->anchor)
			called->anchor = address;
		return 1;
	}
	if (walk->count >= MAX_PYTHON_FRAMES)
		return 0;
	struct python_frame *frame = SLOT_OF(frames->at, walk->count++);
	frame->code = head_field(walk, PYTHON_FRAME_CODE) & ~STACK_REFERENCE_TAGS;
	frame->position = head_field(walk, PYTHON_FRAME_POSITION) -
			  (walk->layout.at[PYTHON_CODE_BYTECODE] ? frame->code : 0);
	frame->anchor = anchor_of(walk);
	return python_mark_frame();
}

// Fills the_python_frames(), and returns how many bytes that takes. The walk has its layout, and
// the thread's pointer or another address in its pthread.
static __always_inline int python_walk_thread(struct python_walk *walk, __u32 pid, __u32 tid)
{
	walk->count = walk->file = walk->file_digest = 0;
	if (!walk->thread_pointer || !python_find_thread(tid))
		return 0;
	for (int i = 0; i < 2 * MAX_PYTHON_FRAMES && python_step(); i++)
		continue;
	return python_finish(pid);
}
