// Making errors. Messages are one line, start in lower case, and name the file they are about.
#pragma once

#include <unspool/error.h>

#include "base/util.h"

// Never NULL. Whatever in the message is not printable gets escaped.
struct unspool_error *error_new(enum unspool_error_code code, const char *format, ...)
	PRINTF_LIKE(2, 3) MUST_CHECK __attribute__((returns_nonnull));
// The message, then a colon and what the errno value `number` means.
struct unspool_error *error_system(int number, const char *format, ...) PRINTF_LIKE(2, 3) MUST_CHECK
	__attribute__((returns_nonnull));
struct unspool_error *error_no_memory(void) MUST_CHECK __attribute__((returns_nonnull));
struct unspool_error *error_cancelled(void) MUST_CHECK __attribute__((returns_nonnull));

// What a public call returns: `error`, unless memory ran out somewhere along the way.
struct unspool_error *error_for_caller(struct unspool_error *error) MUST_CHECK;

// Returns from the enclosing function if `call` fails.
#define TRY(call)                                         \
	do {                                              \
		struct unspool_error *try_error = (call); \
		if (unlikely(try_error))                  \
			return try_error;                 \
	} while (0)

// Returns from the enclosing function if `allocation` gave NULL or false.
#define TRY_ALLOC(allocation)                     \
	do {                                      \
		if (unlikely(!(allocation)))      \
			return error_no_memory(); \
	} while (0)
