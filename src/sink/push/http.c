#include "sink/push/http.h"

#if HAVE_CURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/version.h"

#define CONNECT_SECONDS 10L
#define SILENT_SECONDS 30L
#define MAX_ANSWER_SIZE (4 * MIB)
#define KEPT_ANSWER_SIZE (64 * KIB)

#define CURL_CALLS(each)                                                                       \
	each(easy_init) each(easy_setopt) each(easy_perform) each(easy_getinfo)                \
		each(easy_strerror) each(easy_cleanup) each(slist_append) each(slist_free_all) \
			each(url) each(url_set) each(url_get) each(url_cleanup) each(free)
#define DECLARE_CALL(name) typeof(curl_##name) *(name);
#define LOAD_CALL(name) &&(client->name = dlsym(library, "curl_" #name))

struct http_client {
	CURL_CALLS(DECLARE_CALL)
	CURL *request;
	struct curl_slist *headers;
	const _Atomic uint64_t *deadline;
	size_t answer_size;
	uint8_t answer[KEPT_ANSWER_SIZE];
};

// The patterns are those of fnmatch(), and end with NULL.
static bool part_matches(const struct http_client *client, CURLU *url, CURLUPart which,
			 const char *const *patterns)
{
	char *part = NULL;
	client->url_get(url, which, &part, 0);
	while (part && *patterns && fnmatch(*patterns, part, FNM_CASEFOLD) != 0)
		patterns++;
	bool matches = part && *patterns;
	client->free(part);
	return matches;
}

#define PART_MATCHES(which, ...) \
	part_matches(client, url, which, (const char *[]){ __VA_ARGS__, NULL })

static struct unspool_error *check_url(const struct http_client *client, const char *text)
{
	CURLU *url = client->url();
	TRY_ALLOC(url);
	const char *fault = NULL;
	if (client->url_set(url, CURLUPART_URL, text, 0) ||
	    !PART_MATCHES(CURLUPART_SCHEME, "http", "https"))
		fault = "is not a valid one of http or https; write a space as %20";
	else if (PART_MATCHES(CURLUPART_USER, "*") ||
		 PART_MATCHES(CURLUPART_QUERY, "*password=*", "*token=*", "*secret=*", "*apikey=*",
			      "*api[-_]key=*"))
		fault = "has credentials, which other users could see; give them as a header";
	client->url_cleanup(url);
	return fault ? error_new(UNSPOOL_ERROR_USAGE, "the URL to push to %s", fault) : NULL;
}

// A line may be a secret, so a message has only its number.
static struct unspool_error *add_headers(struct http_client *client, const char *headers)
{
	struct lines lines =
		lines_over(cursor_rest((struct cursor[]){ cursor_over_string(headers) }));
	for (struct cursor line; lines_next(&lines, &line);) {
		AUTO_FREE char *header = memory_format("%.*s", (int)line.left, line.at);
		TRY_ALLOC(header);
		size_t length = strcspn(header, ": \t");
		if (!length || header[length] != ':')
			return error_new(UNSPOOL_ERROR_USAGE,
					 "line %zu of the headers is not 'Name: value'",
					 lines.number);
		struct curl_slist *longer = client->slist_append(client->headers, header);
		TRY_ALLOC(longer);
		client->headers = longer;
	}
	return NULL;
}

static size_t keep_answer(char *data, size_t size, size_t count, void *context)
{
	struct http_client *client = context;
	if (client->answer_size < KEPT_ANSWER_SIZE)
		memcpy(client->answer + client->answer_size, data,
		       MIN(size * count, KEPT_ANSWER_SIZE - client->answer_size));
	client->answer_size += size * count;
	return client->answer_size <= MAX_ANSWER_SIZE ? size * count : 0;
}

static int check_deadline(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	(void)a, (void)b, (void)c, (void)d;
	const struct http_client *client = context;
	return time_by(CLOCK_MONOTONIC) > *client->deadline;
}

static bool set_up(struct http_client *client, const char *url)
{
	CURL *request = client->request;
	client->easy_setopt(request, CURLOPT_HTTPHEADER, client->headers);
	client->easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
	client->easy_setopt(request, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	client->easy_setopt(request, CURLOPT_LOW_SPEED_LIMIT, 1L);
	client->easy_setopt(request, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS);
	client->easy_setopt(request, CURLOPT_WRITEFUNCTION, keep_answer);
	client->easy_setopt(request, CURLOPT_WRITEDATA, client);
	client->easy_setopt(request, CURLOPT_XFERINFOFUNCTION, check_deadline);
	client->easy_setopt(request, CURLOPT_XFERINFODATA, client);
	client->easy_setopt(request, CURLOPT_NOPROGRESS, 0L);
	const char *authorities = secure_getenv("SSL_CERT_FILE");
	if (authorities && *authorities &&
	    client->easy_setopt(request, CURLOPT_CAINFO, authorities))
		return false;
	return !client->easy_setopt(request, CURLOPT_USERAGENT, "unspool/" UNSPOOL_VERSION) &&
	       !client->easy_setopt(request, CURLOPT_URL, url);
}

struct unspool_error *http_client_new(const char *url, const char *headers,
				      struct http_client **out)
{
	struct http_client *client = *out = NEW(struct http_client);
	TRY_ALLOC(client);
	void *library = dlopen("libcurl.so.4", RTLD_LAZY);
	if (!(library CURL_CALLS(LOAD_CALL)))
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "pushing needs libcurl.so.4, which is not installed");
	TRY_ALLOC(client->request = client->easy_init());
	TRY(check_url(client, url));
	TRY(add_headers(client, headers));
	TRY_ALLOC(set_up(client, url));
	return NULL;
}

void http_client_free(struct http_client *client)
{
	if (client && client->request) {
		client->easy_cleanup(client->request);
		client->slist_free_all(client->headers);
	}
	free(client);
}

struct http_answer http_post(struct http_client *client, struct bytes body,
			     const _Atomic uint64_t *deadline)
{
	struct http_answer answer = { 0 };
	curl_off_t retry_after = 0;
	client->deadline = deadline;
	client->answer_size = 0;
	client->easy_setopt(client->request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
	client->easy_setopt(client->request, CURLOPT_POSTFIELDS, body.at);
	CURLcode code = client->easy_perform(client->request);
	client->easy_getinfo(client->request, CURLINFO_RESPONSE_CODE, &answer.status);
	client->easy_getinfo(client->request, CURLINFO_RETRY_AFTER, &retry_after);
	answer.status = answer.status < 200 ? 0 : answer.status;
	answer.body = (struct bytes){ client->answer, MIN(client->answer_size, KEPT_ANSWER_SIZE) };
	answer.retry_after = MAX(retry_after, 0);
	answer.failure = code == CURLE_ABORTED_BY_CALLBACK ? "no answer came in time"
							   : client->easy_strerror(code);
	return answer;
}

#else

struct unspool_error *http_client_new(const char *url, const char *headers,
				      struct http_client **out)
{
	(void)url, (void)headers, (void)out;
	return error_new(UNSPOOL_ERROR_UNSUPPORTED, "this build cannot push: it lacks libcurl");
}

void http_client_free(struct http_client *client)
{
	(void)client;
}

struct http_answer http_post(struct http_client *client, struct bytes body,
			     const _Atomic uint64_t *deadline)
{
	(void)client, (void)body, (void)deadline;
	return (struct http_answer){ 0 };
}

#endif
