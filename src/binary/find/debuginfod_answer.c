#include "binary/find/debuginfod_answer.h"

#include <elf.h>

#include "binary/find/internal.h"

static bool is_in_file(const struct elf *elf, uint64_t offset, uint64_t size)
{
	return bytes_slice(elf->bytes, offset, size).size == size;
}

static bool promises_section_headers(const struct elf *elf)
{
	struct cursor c = cursor_over(elf->bytes, elf->swap);
	bool is_wide = elf->word_size == 8;
	cursor_skip(&c, is_wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
	return is_wide ? take_u64(&c) : take_u32(&c);
}

// The segments of a debug file describe the stripped original, so sections decide if there are any.
static bool is_cut(const struct elf *elf)
{
	if (promises_section_headers(elf)) {
		vec_for_each(section, &elf->sections)
			if (section->type != SHT_NOBITS && section->type != SHT_NULL &&
			    !is_in_file(elf, section->offset, section->size))
				return true;
		return !elf->has_section_headers;
	}
	vec_for_each(segment, &elf->segments)
		if (!is_in_file(elf, segment->offset, segment->file_size))
			return true;
	return false;
}

static bool has_debug_information(const struct elf *elf)
{
	vec_for_each(section, &elf->sections)
		if (section->type == SHT_SYMTAB || starts_with(section->name, ".debug_") ||
		    starts_with(section->name, ".zdebug_"))
			return true;
	return false;
}

const char *download_fault(const struct elf *elf, const struct build_id *id,
			   enum download_kind kind)
{
	if (is_cut(elf))
		return "is cut short";
	if (!build_id_matches(id, &elf->build_id))
		return "has another build id";
	if (kind == DOWNLOAD_DEBUG)
		return has_debug_information(elf) ? NULL : "has no debug information";
	return finder_is_debug_only(elf) ? "has no code" : NULL;
}

static bool has_text(struct bytes line, const char *text)
{
	return memmem(line.at, line.size, text, strlen(text));
}

static struct bytes line_at(const char *start)
{
	return (struct bytes){ (const uint8_t *)start, strcspn(start, "\n") };
}

// For each server the log has "server response SUMMARY", and mostly then "url NUMBER DETAIL", both
// in libcurl's words. No call of the library gives the HTTP status.
struct bytes download_failure(const char *log)
{
	static const char response[] = "\nserver response ", url[] = "\nurl ";
	for (const char *at = log; (at = strstr(at, response));) {
		at += strlen(response);
		struct bytes summary = line_at(at), detail = summary;
		at += summary.size;
		if (starts_with(at, url)) {
			const char *number = at + strlen(url);
			detail = line_at(number + strspn(number, "0123456789 "));
		}
		if (has_text(summary, "No error"))
			return line_at("the answer was empty");
		if (!has_text(detail, "returned error: 404") && !has_text(summary, "file://"))
			return detail;
	}
	return (struct bytes){ 0 };
}
