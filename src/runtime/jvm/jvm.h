// HotSpot's frames on x86-64. All of them are in the stack dump. What the code at an address is,
// and which methods were compiled into it, is read from the process afterwards and cached.
//
// Code is freed and classes are unloaded, and their addresses are used again. So a cached record is
// checked once in each epoch, and a new one is not believed if classes were unloaded since the
// sample. Once the process has ended, the caches are all that there is.
#pragma once

#include "runtime/jvm/layout.h"
#include "unwind/cpu/path.h"

#define MAX_CODE_HEAPS 8
// Past this many places or methods, all are forgotten and read anew.
#define MAX_CACHED (1 << 18)
#define JAVA_MODULE "[java]"
#define STUB_MODULE "[jvm]"

// Registers, by their DWARF numbers.
enum {
	RAX = 0,
	RDX = 1,
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R13 = 13,
};

struct code_heap {
	uint64_t start, end, segment_map;
	uint8_t segment_shift;
};

// How many classes had been unloaded at a time.
struct unload_count {
	uint64_t time, count;
};

// The JVM's counter of unloaded classes. It is in a shared file, which outlasts the process.
struct unloading {
	uint64_t address; // It is 0 if there is no counter.
	int file;	  // It may be -1.
	uint64_t offset;
	// These are from the starts of the last epochs, the last first. One of them is older than
	// the samples that are being read.
	struct unload_count counts[3];
};

// What vouches for a cached record.
struct warrant {
	uint64_t since;		     // The record holds for samples from this time on.
	uint64_t epoch;		     // It was last checked in this one,
	struct unload_count checked; // for a sample that came after this count.
};

struct method {
	uint64_t address;
	struct warrant warrant;
	uint64_t code; // Its bytecode starts here.
	uint32_t code_size;
	const char *name, *file; // The name is NULL if the address is of no method.
	struct bytes lines;
};

enum blob_kind {
	BLOB_METHOD,
	BLOB_INTERPRETER,
	BLOB_ROUTINES, // These are called like functions, also by native code.
	BLOB_ADAPTERS, // These move the arguments between interpreted and compiled code.
	BLOB_DEOPTIMIZER,
	BLOB_UNWINDER, // It takes an exception to the caller, whose address it pops into rdx.
	BLOB_STUB,
};

// One allocation in the code cache.
struct blob {
	uint64_t start, end, code;
	struct warrant warrant;
	enum blob_kind kind;
	bool is_freed;
	uint32_t frame_size; // This is in bytes, with the return address. It is 0 if unknown.
	uint64_t name_address;
	const char *name;
	// The rest is for a compiled method.
	uint64_t method, entry, osr_entry, frame_complete, stubs, deopt_handlers[2];
	uint32_t compile_id, original_pc_offset;
	uint64_t pcs, pc_count, scopes, metadata;
};

// How to get a caller's registers from those of a frame. A zeroed one knows none.
struct caller_recipe {
	struct value pc, sp, fp;
};

// What a part of the interpreter says of the frame pointer.
enum codelet_kind {
	CODELET_RUNS,	 // It is the running method's, unless that is just returning.
	CODELET_INVOKES, // It is that of a method which is about to call another.
	CODELET_RESUMES, // It is that of a method to which another returns here.
	CODELET_ENTERS,	 // It is the caller's until the method has made its frame.
};

struct codelet {
	uint64_t start, end;
	enum codelet_kind kind;
	uint64_t frame_made; // For an entry, the frame pointer is set from here on. It may be 0.
};

// What is known of one address in compiled code or a stub.
struct place {
	uint64_t pc;
	uint32_t blob;
	bool is_return;
	bool is_resumable; // A frame can be waiting here.
	struct frame frame;
	struct caller_recipe caller;
};

struct jvm {
	struct runtime_process *process;
	struct vm_symbols symbols;
	struct vm_layout layout;
	unsigned version;
	uint64_t call_stub_return;
	struct code_heap heaps[MAX_CODE_HEAPS];
	size_t heap_count;
	bool describes_all_code; // -XX:+DebugNonSafepoints is on.

	uint64_t epoch, time; // These are of the sample that is being read.
	bool has_ended;
	struct unloading unloading;

	VEC(struct method) methods;
	VEC(struct blob) blobs;
	VEC(struct place) places;
	VEC(struct codelet) codelets;
	struct table method_table, blob_table, place_table;
	struct strings strings;
	struct arena line_tables;
};

extern const struct runtime jvm_runtime;

// jvm.c

// Goes on from `symbols`, which the caller has set.
enum attachment jvm_set_up(struct jvm *jvm);

// unloading.c

// Finds the counter, and reads it for the first time.
void jvm_watch_unloading(struct jvm *jvm);
// This is for the start of an epoch.
void jvm_count_unloaded(struct jvm *jvm);
// Gives the warrant for a record that has just been read.
struct warrant jvm_new_warrant(struct jvm *jvm);
// Notes that a record has been found unchanged.
void jvm_renew(const struct jvm *jvm, struct warrant *warrant);
// Whether no class was unloaded from a record's last check to this epoch. The process may be gone.
bool jvm_has_kept_classes(const struct jvm *jvm, const struct warrant *warrant);

// methods.c

// NULL if the address is of no method. It holds until the next call.
const struct method *jvm_method_at(struct jvm *jvm, uint64_t address);
// `index` is into the bytecode, and negative if it is unknown. The frame is nameless if the method
// is in doubt.
struct source_frame jvm_source_frame(const struct jvm *jvm, const struct method *method,
				     int64_t index);
// Takes a number in the encoding that HotSpot calls UNSIGNED5.
uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *c);

// blobs.c

// NULL if the address is outside the code cache.
const struct code_heap *jvm_heap_of(const struct jvm *jvm, uint64_t address);
// The index of the blob that has the address; NONE if there is none, or on any doubt.
uint32_t jvm_find_blob(struct jvm *jvm, uint64_t address);
bool jvm_blob_is_current(struct jvm *jvm, struct blob *blob);

// scopes.c

// The scope that a compiled method has for just that address; 0 if it has none.
uint32_t jvm_scope_at(struct jvm *jvm, const struct blob *blob, uint64_t pc);
// Makes the frame for a compiled method, with what is inlined at `pc`. False on any doubt.
bool jvm_name_compiled(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_return,
		       struct frame *frame);

// instructions.c

bool jvm_follows_call(struct jvm *jvm, uint64_t pc);
// The first scope that the code from `pc` on gets to; 0 if it gets to none.
uint32_t jvm_scope_ahead(struct jvm *jvm, const struct blob *blob, uint64_t pc);
struct caller_recipe jvm_caller_recipe(struct jvm *jvm, const struct blob *blob, uint64_t pc,
				       bool is_return);

// places.c

// False if the address is in no blob that we are sure of.
bool jvm_place_at(struct jvm *jvm, uint64_t pc, bool is_return, struct place *place);
// Makes the frame for code that is no method's.
bool jvm_name_stub(struct jvm *jvm, const char *name, struct frame *frame);

// interpreter.c

// NULL if the address is not in the interpreter.
const struct codelet *jvm_codelet_at(const struct jvm *jvm, uint64_t pc);
// Reads the codelets, if it has not yet.
void jvm_list_codelets(struct jvm *jvm);
bool jvm_step_interpreted(struct jvm *jvm, const struct runtime_sample *sample,
			  const struct codelet *codelet, struct foreign_step *step);

// step.c

// Gives a register other than the stack and frame pointers, which only the sampled frame has.
bool jvm_register(const struct runtime_sample *sample, const struct foreign_step *step,
		  unsigned column, uint64_t *value);
// Moves the step to a caller that is in Java code, unless no frame can be waiting at `pc`.
bool jvm_return_to(struct jvm *jvm, struct foreign_step *step, uint64_t pc, uint64_t sp,
		   uint64_t fp);
enum foreign_outcome jvm_step(struct jvm *jvm, const struct runtime_sample *sample,
			      struct foreign_step *step);
