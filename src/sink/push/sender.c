#include "sink/push/sender.h"

#include <inttypes.h>
#include <poll.h>
#include <strings.h>

#include "base/clock.h"
#include "base/table.h"
#include "encode/gzip.h"
#include "sink/export/otlp_layout.h"
#include "source/pprof/wire.h"

#define GZIP_LEVEL 1
#define FIRST_PAUSE (NS_PER_SECOND / 2)
#define LONGEST_PAUSE (60 * NS_PER_SECOND)
#define MAX_RETRY_AFTER 3600 // seconds
#define NAP_MILLISECONDS 100
#define MAX_QUOTED 300		  // So many bytes of an answer are shown.
#define SLOWEST_UPLOAD (20 * KIB) // This is for a second.

// All are gzipped, but for pprof that is part of the format.
static const struct push_format {
	const struct export_format *export;
	const char *headers;
	bool answers_in_otlp;
} formats[] = {
	{ &otlp_export, "Content-Type: application/x-protobuf\nContent-Encoding: gzip", true },
	{ &pprof_export, "Content-Type: application/octet-stream" },
	{ &jsonl_export, "Content-Type: application/x-ndjson\nContent-Encoding: gzip" },
};

struct unspool_error *sender_init(struct sender *sender, const struct unspool_push_opts *options)
{
	*sender = (struct sender){ .notifier = { options->warning, NULL, options->context },
				   .deadline = UINT64_MAX,
				   .has_secrets = options->headers && *options->headers };
	for (size_t i = 0; options->format && i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(options->format, formats[i].export->name) == 0)
			sender->format = &formats[i];
	if (!sender->format || !options->url)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a push takes a URL, and the format otlp, pprof or jsonl");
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

const struct export_format *sender_format(const struct sender *sender)
{
	return sender->format->export;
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

// The result is zeroed if the message lacks that field, or is no protobuf.
static struct field find_field(struct bytes message, unsigned number)
{
	struct cursor c = cursor_over(message, false);
	struct field field, found = { 0 };
	while (take_field(&c, &field))
		found = field.number == number ? field : found;
	return c.failed ? (struct field){ 0 } : found;
}

// Adds the first line of what the server had to say.
static void add_quote(const struct sender *sender, struct bytes words, struct text *out)
{
	size_t size = 0;
	while (size < MIN(words.size, MAX_QUOTED) && !strchr("\r\n", words.at[size]))
		size++;
	if (size && !sender->has_secrets)
		text_format(out, " (%.*s)", (int)size, words.at);
}

static void describe_failure(const struct sender *sender, const struct http_answer *answer,
			     struct text *out)
{
	if (!answer->status)
		return text_add_string(out, answer->failure);
	struct field message = find_field(answer->body, STATUS_MESSAGE);
	text_format(out, "the server answered %ld", answer->status);
	add_quote(sender,
		  sender->format->answers_in_otlp && message.is_sized ? message.bytes
								      : answer->body,
		  out);
}

// A server may take a request and yet reject some of it, which is never sent again.
static struct unspool_error *check_partial_success(struct sender *sender, struct bytes answer)
{
	struct bytes partial = find_field(answer, RESPONSE_PARTIAL_SUCCESS).bytes;
	uint64_t rejected = find_field(partial, PARTIAL_SUCCESS_REJECTED).value;
	struct bytes message = find_field(partial, PARTIAL_SUCCESS_MESSAGE).bytes;
	CLEANUP(text_free) struct text quote = { 0 };
	add_quote(sender, message, &quote);
	TRY_ALLOC(text_string(&quote));
	if (rejected)
		return error_new(UNSPOOL_ERROR_SYSTEM,
				 "cannot push: the server rejected %" PRIu64 " of the profiles%s",
				 rejected, quote.at);
	if (message.size && !sender->has_passed_on_warning)
		notify_warning(&sender->notifier, "the server took the push with a warning%s",
			       quote.at);
	sender->has_passed_on_warning = message.size;
	return NULL;
}

static struct unspool_error *send_body(struct sender *sender, struct bytes body)
{
	for (uint64_t backoff = FIRST_PAUSE;; backoff = MIN(2 * backoff, LONGEST_PAUSE)) {
		struct http_answer answer = http_post(sender->client, body, &sender->deadline);
		bool was_put_off = sender->is_put_off;
		sender->is_put_off = is_worth_retrying(answer.status);
		if (answer.status / 100 == 2)
			return sender->format->answers_in_otlp
				       ? check_partial_success(sender, answer.body)
				       : NULL;
		CLEANUP(text_free) struct text cause = { 0 };
		describe_failure(sender, &answer, &cause);
		TRY_ALLOC(text_string(&cause));
		if (sender->is_put_off && !was_put_off)
			notify_warning(&sender->notifier, "cannot push for now: %s", cause.at);
		sender->has_run_out =
			sender->is_put_off && !pause_for(sender, length_of_pause(&answer, backoff));
		if (!sender->is_put_off || sender->has_run_out)
			return error_new(UNSPOOL_ERROR_SYSTEM, "cannot push: %s", cause.at);
	}
}

struct unspool_error *sender_send(struct sender *sender, const struct text *body)
{
	CLEANUP(text_free) struct text gzipped = { 0 };
	TRY(add_gzipped(&gzipped, body, GZIP_LEVEL));
	TRY_ALLOC(!gzipped.failure);
	uint64_t now = time_by(CLOCK_MONOTONIC);
	if (sender->renews_deadline)
		sender->deadline =
			now + PUSH_PATIENCE + gzipped.size / SLOWEST_UPLOAD * NS_PER_SECOND;
	if ((sender->has_run_out = now > sender->deadline))
		return error_new(UNSPOOL_ERROR_SYSTEM, "cannot push: time has run out");
	return send_body(sender, text_bytes(&gzipped));
}
