// One POST request at a time, by libcurl. TLS is verified, and redirects are not followed.
// $SSL_CERT_FILE names other authorities than the system's.
#pragma once

#include <stdatomic.h>

#include "base/file.h"

struct http_client;

struct http_answer {
	long status;	      // This is 0 if none came.
	uint64_t retry_after; // The server asked for so many seconds of peace, or 0.
	const char *failure;  // Without a status, this says why. It has no part of the request.
	struct bytes body;    // This is its start, and holds until the next request.
};

// `headers` are lines of "Name: value". Free the client even after a failure.
struct unspool_error *http_client_new(const char *url, const char *headers,
				      struct http_client **out) MUST_CHECK;
// Accepts NULL.
void http_client_free(struct http_client *client);
// Gives up once CLOCK_MONOTONIC has passed `*deadline`, which any thread may move.
struct http_answer http_post(struct http_client *client, struct bytes body,
			     const _Atomic uint64_t *deadline);
