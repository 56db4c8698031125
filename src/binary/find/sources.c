#include "binary/find/sources.h"

#include "binary/find/roots.h"

#define MAX_FILE_SIZE (256 * MIB)
#define MAX_LINE_SIZE 1000
#define TAB_WIDTH 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Takes over `path`.
static bool try_path(struct source_file *source, char *path)
{
	if (path && file_map(path, &source->file) == 0 &&
	    source->file.bytes.size <= MAX_FILE_SIZE) {
		source->path = path;
		return true;
	}
	file_unmap(&source->file);
	*source = (struct source_file){ 0 };
	free(path);
	return false;
}

static const char *without_dot(const char *path)
{
	while (starts_with(path, "./"))
		path += 2;
	return path;
}

// OLD has to match whole folders. An empty one, or ".", stands for where relative paths start.
static bool try_map(struct source_file *source, const char *map, const char *path)
{
	const char *new_start = strchr(map, '=');
	const char *old_start = starts_with(map, ".=") ? new_start : without_dot(map);
	size_t size = new_start - old_start;
	path = without_dot(path);
	if (!size ? *path == '/' : strncmp(path, old_start, size) != 0)
		return false;
	const char *rest = path + size;
	if (size && old_start[size - 1] != '/' && *rest && *rest != '/')
		return false;
	bool needs_slash = *rest && *rest != '/' && new_start[1];
	return try_path(source,
			memory_format("%s%s%s", new_start + 1, needs_slash ? "/" : "", rest));
}

// The longest tail of the path that is there wins.
static bool try_folder(struct source_file *source, const char *folder, const char *path)
{
	for (const char *tail = path; tail; tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");
		if (try_path(source, memory_format("%s/%s", folder, tail)))
			return true;
	}
	return false;
}

static bool open_source(const struct sources *sources, const char *path, struct source_file *source)
{
	for (const char *const *map = sources->maps; map && *map; map++)
		if (try_map(source, *map, path))
			return true;
	for (const char *const *folder = sources->folders; folder && *folder; folder++)
		if (try_folder(source, *folder, path))
			return true;
	AUTO_FREE char *rooted =
		sources->sysroot ? memory_format("%s/%s", sources->sysroot, path) : NULL;
	return (rooted && try_path(source, resolve_in_root(rooted, strlen(sources->sysroot)))) ||
	       try_path(source, memory_copy_string(path));
}

// Compilers end a line at LF, at CR, or at the two together.
static void find_lines(struct source_file *source)
{
	struct bytes bytes = source->file.bytes;
	size_t at = bytes_start_with(bytes, BYTE_ORDER_MARK, 3) ? 3 : 0;
	while (at < bytes.size && vec_push(&source->line_starts, at)) {
		while (at < bytes.size && bytes.at[at] != '\n' && bytes.at[at] != '\r')
			at++;
		at += bytes_start_with(bytes_from(bytes, at), "\r\n", 2) ? 2 : 1;
	}
}

const struct source_file *sources_find(struct sources *sources, const char *recorded_path)
{
	if (!vec_reserve(&sources->files, 1))
		return NULL;
	uint32_t index = strings_add(&sources->recorded_paths, recorded_path);
	if (index == NONE)
		return NULL;
	struct source_file *source = &sources->files.at[index];
	if (index == sources->files.count) {
		*source = (struct source_file){ 0 };
		sources->files.count++;
		if (open_source(sources, recorded_path, source))
			find_lines(source);
	}
	return source->path ? source : NULL;
}

const char *sources_line(struct sources *sources, const char *recorded_path, uint64_t number)
{
	const struct source_file *source = sources_find(sources, recorded_path);
	struct text *line = &sources->line;
	if (!source || !number || number > source->line_starts.count)
		return NULL;
	struct cursor c = cursor_at(source->file.bytes, source->line_starts.at[number - 1], false);
	line->size = 0;
	for (char next; line->size < MAX_LINE_SIZE && (next = (char)take_u8(&c)) && next != '\n' &&
			next != '\r';) {
		if (next == '\t')
			text_add_repeated(line, ' ', TAB_WIDTH - line->size % TAB_WIDTH);
		else
			text_add_char(line, next);
	}
	while (line->size && line->at[line->size - 1] == ' ')
		line->size--;
	return text_string(line);
}

void sources_free(struct sources *sources)
{
	vec_for_each(source, &sources->files) {
		free(source->path);
		file_unmap(&source->file);
		vec_free(&source->line_starts);
	}
	vec_free(&sources->files);
	strings_free(&sources->recorded_paths);
	text_free(&sources->line);
}
