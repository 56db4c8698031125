// Getting an export to a store, by OTLP's rules for when to try again.
#pragma once

#include <unspool/push.h>

#include "base/notify.h"
#include "sink/export/export.h"
#include "sink/push/http.h"

#define PUSH_PATIENCE (10 * NS_PER_SECOND)

struct sender {
	const struct push_format *format;
	struct http_client *client;
	struct notifier notifier;  // It hears when a server starts to put us off.
	_Atomic uint64_t deadline; // This is by CLOCK_MONOTONIC. Any thread may move it.
	bool renews_deadline;	   // Each request sets it anew.
	bool has_secrets;	   // An answer might repeat them, so its words are not shown.
	bool is_put_off, has_passed_on_warning;
	bool has_run_out; // The last error came of the deadline, and was no refusal.
};

// Free it even after a failure.
struct unspool_error *sender_init(struct sender *sender, const struct unspool_push_opts *options)
	MUST_CHECK;
void sender_free(struct sender *sender);
const struct export_format *sender_format(const struct sender *sender);
// Tries until the server takes the body or refuses it for good, or until the deadline.
struct unspool_error *sender_send(struct sender *sender, const struct text *body) MUST_CHECK;
