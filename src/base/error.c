#include "base/error.h"

#include <errno.h>

#include "base/text.h"

struct unspool_error {
	enum unspool_error_code code;
	char *message;
	int number; // This is an errno value, or 0.
};

static const struct unspool_error no_memory = { UNSPOOL_ERROR_MEMORY, "out of memory", ENOMEM };

struct unspool_error *error_no_memory(void)
{
	return (struct unspool_error *)&no_memory;
}

static struct unspool_error *make_error(enum unspool_error_code code, int number, const char *cause,
					const char *format, va_list arguments)
{
	struct text message = { 0 };
	text_add_printable_format(&message, format, arguments);
	if (cause)
		text_format(&message, ": %s", cause);
	struct unspool_error *error = text_string(&message) ? NEW(struct unspool_error) : NULL;
	if (!error) {
		text_free(&message);
		return error_no_memory();
	}
	*error = (struct unspool_error){ code, message.at, number };
	return error;
}

struct unspool_error *error_new(enum unspool_error_code code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct unspool_error *error = make_error(code, 0, NULL, format, arguments);
	va_end(arguments);
	return error;
}

struct unspool_error *error_system(int number, const char *format, ...)
{
	enum unspool_error_code code = number == EPIPE || number == ECANCELED
					       ? UNSPOOL_ERROR_STOPPED
				       : number == ENOMEM ? UNSPOOL_ERROR_MEMORY
							  : UNSPOOL_ERROR_SYSTEM;
	char buffer[128];
	const char *cause = strerror_r(number, buffer, sizeof buffer);
	va_list arguments;
	va_start(arguments, format);
	struct unspool_error *error = make_error(code, number, cause, format, arguments);
	va_end(arguments);
	return error;
}

struct unspool_error *error_cancelled(void)
{
	return error_system(ECANCELED, "the reading has stopped");
}

struct unspool_error *error_for_caller(struct unspool_error *error)
{
	int exhaustion = memory_take_failure();
	if (!exhaustion)
		return error;
	unspool_error_free(error);
	return exhaustion == ENOMEM ? error_no_memory()
				    : error_system(exhaustion, "cannot open a file");
}

enum unspool_error_code unspool_error_code(const struct unspool_error *error)
{
	return error->code;
}

int unspool_error_errno(const struct unspool_error *error)
{
	return error->number;
}

const char *unspool_error_message(const struct unspool_error *error)
{
	return error->message;
}

void unspool_error_free(struct unspool_error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error);
}
