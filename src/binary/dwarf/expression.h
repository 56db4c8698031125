// DWARF expressions, as far as call frame information may use them.
#pragma once

#include "base/cursor.h"

struct expression_context {
	const uint64_t *registers; // by DWARF number
	uint64_t known_registers;  // a bit for each
	bool (*read)(void *context, uint64_t address, unsigned size, uint64_t *value);
	void *context;
	uint8_t address_size;
	bool swap;
};

// `initial`, unless NULL, starts on the stack. False if the expression is damaged, runs too long,
// or needs a register or memory that we do not have.
bool expression_evaluate(struct bytes code, const struct expression_context *context,
			 const uint64_t *initial, uint64_t *result);
