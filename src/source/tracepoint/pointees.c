// The extensions of %p that print what is pointed to, from the kernel's printk-formats.rst.
#include <arpa/inet.h>

#include "source/tracepoint/expression.h"

// These are Linux's numbers, whatever the host's are.
enum {
	LINUX_AF_INET = 2,
	LINUX_AF_INET6 = 10
};

static bool print_ipv4(const char *extension, struct bytes b, bool swap, struct text *out)
{
	if (b.size < 4)
		return false;
	bool is_reversed =
		strchr(extension, 'l') || (strchr(extension, 'h') && swap == HOST_IS_BIG_ENDIAN);
	for (int i = 0; i < 4; i++)
		text_format(out, "%s%0*u", i ? "." : "", *extension == 'i' ? 3 : 1,
			    b.at[is_reversed ? 3 - i : i]);
	return true;
}

static bool print_ipv6(const char *extension, struct bytes b, struct text *out)
{
	char text[INET6_ADDRSTRLEN];
	if (b.size < 16)
		return false;
	if (*extension == 'I' && strchr(extension, 'c') &&
	    inet_ntop(AF_INET6, b.at, text, sizeof text)) {
		text_add_string(out, text);
		return true;
	}
	for (int i = 0; i < 16; i += 2)
		text_format(out, "%s%02x%02x", i && *extension == 'I' ? ":" : "", b.at[i],
			    b.at[i + 1]);
	return true;
}

static bool print_socket_address(const char *extension, struct bytes b, bool swap, struct text *out)
{
	struct cursor c = cursor_over(b, swap);
	uint16_t family = take_u16(&c);
	c.swap = !HOST_IS_BIG_ENDIAN;
	uint16_t port = take_u16(&c);
	bool has_port = strchr(extension, 'p');
	if (family == LINUX_AF_INET6 && !strpbrk(extension, "fs")) {
		text_add_string(out, has_port ? "[" : "");
		if (!print_ipv6(extension, bytes_from(b, 8), out))
			return false;
		text_add_string(out, has_port ? "]" : "");
	} else if (family != LINUX_AF_INET || !print_ipv4(extension, cursor_rest(&c), swap, out)) {
		return false;
	}
	if (has_port)
		text_format(out, ":%u", port);
	return true;
}

static bool print_mac(const char *extension, struct bytes b, struct text *out)
{
	if (b.size < 6)
		return false;
	const char *separator = *extension == 'm' ? "" : extension[1] == 'F' ? "-" : ":";
	for (int i = 0; i < 6; i++)
		text_format(out, "%s%02x", i ? separator : "",
			    b.at[extension[1] == 'R' ? 5 - i : i]);
	return true;
}

static bool print_uuid(char style, struct bytes b, struct text *out)
{
	static const uint8_t little_endian[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	if (b.size < 16)
		return false;
	for (int i = 0; i < 16; i++) {
		uint8_t byte = b.at[i < 8 && (style == 'l' || style == 'L') ? little_endian[i] : i];
		text_add_string(out, i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "");
		text_format(out, style == 'B' || style == 'L' ? "%02X" : "%02x", byte);
	}
	return true;
}

bool c_print_pointee(const char *extension, struct bytes pointee, bool swap, struct text *out)
{
	switch (*extension) {
	case 'I':
	case 'i':
		if (extension[1] == 'S')
			return print_socket_address(extension, pointee, swap, out);
		if (extension[1] == '4')
			return print_ipv4(extension, pointee, swap, out);
		return extension[1] == '6' && print_ipv6(extension, pointee, out);
	case 'M':
	case 'm':
		return print_mac(extension, pointee, out);
	case 'U':
		return print_uuid(extension[1], pointee, out);
	default:
		return false;
	}
}
