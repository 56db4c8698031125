// What the BPF program and the reader of CPython agree on. Both compilers read this file.
//
// CPython's frames are overwritten by the next call, so the program lists them at the moment of the
// sample. Their code objects are read later, by which time another may have the same address. So
// the program also takes a mark of each text of a code object, which the reader has to match.
//
// A module's body is soon freed, and a script soon ends. So the first sample with a code object
// also has copies of it and of its texts, as far as there is room. A sample's `runtime_frames` are:
//
//	each `struct python_frame`, innermost first
//	each `struct python_copy`, and then its bytes, padded to a multiple of 8
//	the number of frames, in 8 bytes
#pragma once

#include <linux/types.h>

#define MAX_PYTHON_SAMPLE_SIZE 65536
#define MAX_PYTHON_FRAMES 1024 // The innermost are kept.

// These are where the fields are in their structs.
enum python_field {
	PYTHON_RUNTIME_INTERPRETERS,
	PYTHON_INTERPRETER_NEXT,
	PYTHON_INTERPRETER_THREADS,
	PYTHON_THREAD_NEXT,
	PYTHON_THREAD_ID,
	PYTHON_THREAD_FRAME, // In 3.11 and 3.12, this leads to a _PyCFrame.
	PYTHON_FRAME_CALLER,
	PYTHON_FRAME_CODE,
	PYTHON_FRAME_POSITION,
	PYTHON_FRAME_ENTRY, // This is `is_entry` in 3.11, and `owner` from then on.
	PYTHON_CODE_FIRST_LINE,
	PYTHON_CODE_NAME, // These three are in the order of `enum python_text`.
	PYTHON_CODE_FILE,
	PYTHON_CODE_LINES,
	PYTHON_CODE_BYTECODE, // This is 0 before 3.11, where positions are not pointers.
	PYTHON_FIELD_COUNT,
};

enum python_text {
	PYTHON_TEXT_NAME,
	PYTHON_TEXT_FILE,
	PYTHON_TEXT_LINES, // This one is of the type `bytes`.
	PYTHON_TEXT_COUNT,
};

// All the fields that are read of a frame, or of a code object, lie within so many bytes.
#define MAX_PYTHON_HEAD_SIZE 256

struct python_layout {
	__u64 runtime; // This is the address of _PyRuntime.
	__u16 minor;   // The version is 3.minor.
	__u16 frame_size, code_size;
	__u16 at[PYTHON_FIELD_COUNT];
};

struct python_frame {
	__u64 code;
	// This is 0 unless C code called the frame. It is then an address within the native frame
	// of the evaluator that runs it, or just PYTHON_NO_ANCHOR before 3.11.
	__u64 anchor;
	__u32 position; // This counts from the code object if it was a pointer.
	__u32 marks[PYTHON_TEXT_COUNT];
};

#define PYTHON_NO_ANCHOR 1

struct python_copy {
	__u64 address, size;
};

// This follows the type of a `str`. A `bytes` has the same length, and then its data for the state.
struct python_text_head {
	__u64 length, hash;
	__u32 state;
};

#define PYTHON_TEXT_HEAD_OFFSET 16

struct python_text_extent {
	__u64 offset, size; // These are in bytes. The offset is 0 if the text is kept elsewhere.
	__u64 width;	    // Each character takes so many.
};

static inline __attribute__((always_inline)) struct python_text_extent
python_text_extent(const struct python_text_head *head, enum python_text text, unsigned minor)
{
	if (text == PYTHON_TEXT_LINES)
		return (struct python_text_extent){ 32, head->length, 1 };
	__u64 width = head->state >> 2 & 7;
	int is_compact = head->state & 0x20, is_ascii = head->state & 0x40;
	__u64 offset = minor >= 12 ? (is_ascii ? 40 : 56) : (is_ascii ? 48 : 72);
	return (struct python_text_extent){ is_compact ? offset : 0, head->length * width, width };
}

// These are a text's last bytes, which is where paths and qualified names differ, and then zeros.
struct python_text_tail {
	__u64 words[4];
};

static inline __attribute__((always_inline)) __u64 python_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static inline __attribute__((always_inline)) __u64
python_digest(const struct python_text_tail *tail, __u64 size)
{
	__u64 digest = python_mix(1, size);
	for (unsigned i = 0; i < sizeof tail->words / sizeof *tail->words; i++)
		digest = python_mix(digest, tail->words[i]);
	return digest;
}

// The digest is 0 for a text whose page was not present. That happens to those which are part of
// the binary, and whose address is therefore never used again.
static inline __attribute__((always_inline)) __u32 python_mark(__u64 address, __u32 first_line,
							       __u64 digest)
{
	return python_mix(python_mix(python_mix(0, address), first_line), digest);
}
