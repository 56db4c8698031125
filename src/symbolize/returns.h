// The last check of a file that nothing proves to be the one that ran: in another build, the
// recorded return addresses follow no calls. A module that fails it gives no names.
#pragma once

#include "machine/module/module.h"

// For one thread, with each new frame before any of them is named. It sets `is_refuted`.
void returns_weigh(struct module *module, uint64_t offset, unsigned flags);
