#include "base/notify.h"

#include "base/text.h"

void notify_warning(const struct notifier *notifier, const char *format, ...)
{
	if (!notifier->warning)
		return;
	CLEANUP(text_free) struct text message = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_add_printable_format(&message, format, arguments);
	va_end(arguments);
	if (text_string(&message))
		notifier->warning(notifier->context, message.at);
}
