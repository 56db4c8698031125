#include "sink/push/sender.h"

#include <poll.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/table.h"
#include "encode/gzip.h"

#define GZIP_LEVEL 1
#define FIRST_PAUSE (NS_PER_SECOND / 2)
#define LONGEST_PAUSE (60 * NS_PER_SECOND)
#define MAX_RETRY_AFTER 3600 // seconds
#define NAP_MILLISECONDS 100

static const struct push_format {
	const char *name, *headers;
	bool needs_gzip;
} formats[] = {
	{ "pprof", "Content-Type: application/octet-stream" }, // It is gzipped by nature.
	{ "jsonl", "Content-Type: application/x-ndjson\nContent-Encoding: gzip", true },
};

struct unspool_error *sender_init(struct sender *sender, const struct unspool_push_opts *options)
{
	*sender = (struct sender){ .deadline = UINT64_MAX };
	for (size_t i = 0; options->format && i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(options->format, formats[i].name) == 0)
			sender->format = &formats[i];
	if (!sender->format || !options->url)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a push takes a URL, and the format pprof or jsonl");
	// Without the empty Expect, libcurl would wait for leave to send a large body.
	AUTO_FREE char *headers =
		memory_format("%s\n%s\nExpect:", options->headers ? options->headers : "",
			      sender->format->headers);
	TRY_ALLOC(headers);
	return http_client_new(options->url, headers, &sender->client);
}

void sender_free(struct sender *sender)
{
	http_client_free(sender->client);
}

const char *sender_format(const struct sender *sender)
{
	return sender->format->name;
}

static bool is_worth_retrying(long status)
{
	return !status || status == 429 || (status >= 502 && status <= 504);
}

// Returns false as soon as the deadline would come first.
static bool pause_for(const struct sender *sender, uint64_t nanoseconds)
{
	uint64_t end = time_by(CLOCK_MONOTONIC) + nanoseconds;
	while (end < sender->deadline && time_by(CLOCK_MONOTONIC) < end)
		poll(NULL, 0, NAP_MILLISECONDS);
	return end < sender->deadline;
}

// The jitter keeps a fleet from coming back all at once.
static uint64_t length_of_pause(const struct http_answer *answer, uint64_t backoff)
{
	uint64_t jittered = backoff / 2 + hash_u64(time_by(CLOCK_MONOTONIC)) % backoff;
	return answer->retry_after ? MIN(answer->retry_after, MAX_RETRY_AFTER) * NS_PER_SECOND
				   : jittered;
}

static struct unspool_error *send_body(struct sender *sender, struct bytes body)
{
	for (uint64_t backoff = FIRST_PAUSE;; backoff = MIN(2 * backoff, LONGEST_PAUSE)) {
		struct http_answer answer = http_post(sender->client, body, &sender->deadline);
		char status[48];
		snprintf(status, sizeof status, "the server answered %ld", answer.status);
		const char *cause = answer.status ? status : answer.failure;
		if (!is_worth_retrying(answer.status)) {
			sender->is_put_off = false;
			return answer.status < 300
				       ? NULL
				       : error_new(UNSPOOL_ERROR_SYSTEM, "cannot push: %s", cause);
		}
		if (!sender->is_put_off)
			notify_warning(&sender->notifier, "cannot push for now: %s", cause);
		sender->is_put_off = true;
		sender->has_run_out = !pause_for(sender, length_of_pause(&answer, backoff));
		if (sender->has_run_out)
			return error_new(UNSPOOL_ERROR_SYSTEM, "cannot push: %s", cause);
	}
}

struct unspool_error *sender_send(struct sender *sender, const struct text *export)
{
	CLEANUP(text_free) struct text gzipped = { 0 };
	if (!export->size)
		return NULL;
	if (!sender->format->needs_gzip)
		return send_body(sender, text_bytes(export));
	TRY(add_gzipped(&gzipped, export, GZIP_LEVEL));
	TRY_ALLOC(!gzipped.failure);
	return send_body(sender, text_bytes(&gzipped));
}
