// SPDX-License-Identifier: MIT
#include "exclude.h"

#include <ctype.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "../walk/list.h"
#include "../walk/output.h"

struct glob {
	struct glob *next;
	const char *tail; /* the plain text that ends the pattern */
	size_t tail_length;
	char pattern[]; /* with "*" and "/" in front */
};

/* Exclude files can list many thousands of plain names, so those are kept in a tree. */
struct exclude {
	void *names;
	size_t most_slashes; /* in any of the names */
	struct glob *globs;
};

static int compare_names(const void *left, const void *right)
{
	return strcmp(left, right);
}

static bool has_wildcard(const char *pattern)
{
	for (; *pattern; pattern++) {
		if (strchr("*?[", *pattern))
			return true;
		pattern += *pattern == '\\' && pattern[1];
	}
	return false;
}

static void add_name(struct exclude *exclude, const char *pattern)
{
	char *name = must(strdup(pattern)), *end = name;
	size_t slashes = 0;

	for (; *pattern; pattern++) {
		pattern += *pattern == '\\' && pattern[1];
		slashes += *pattern == '/';
		*end++ = *pattern;
	}
	*end = '\0';
	if (slashes > exclude->most_slashes)
		exclude->most_slashes = slashes;
	if (*(char **)must(tsearch(name, &exclude->names, compare_names)) != name)
		free(name);
}

static void add_glob(struct exclude *exclude, const char *pattern)
{
	struct glob *glob = must(malloc(sizeof(*glob) + strlen(pattern) + 3));
	const char *end = stpcpy(stpcpy(glob->pattern, "*/"), pattern);

	for (glob->tail = end; !strchr("*?[]\\", glob->tail[-1]);)
		glob->tail--;
	glob->tail_length = end - glob->tail;
	glob->next = exclude->globs;
	exclude->globs = glob;
}

void exclude_add(struct exclude **exclude, const char *pattern)
{
	if (!*exclude)
		*exclude = must(calloc(1, sizeof(**exclude)));
	if (has_wildcard(pattern))
		add_glob(*exclude, pattern);
	else
		add_name(*exclude, pattern);
}

void exclude_add_file(struct exclude **exclude, const char *path)
{
	struct list *list = list_open(path, LIST_LINES);
	struct text pattern = { 0 };
	const char *line;
	size_t length;

	while ((line = list_next(list, true, &length))) {
		while (length && isspace((unsigned char)line[length - 1]))
			length--;
		pattern.length = 0;
		if (length)
			exclude_add(exclude, text_append(&pattern, line, length));
	}
	if (list_failed(list))
		die_with_hint();
	free(pattern.data);
	list_close(list);
}

static bool matches_name(const struct exclude *exclude, const char *path, size_t length)
{
	for (size_t slashes = 0; slashes <= exclude->most_slashes; slashes++) {
		const char *slash = memrchr(path, '/', length);

		if (tfind(slash ? slash + 1 : path, &exclude->names, compare_names))
			return true;
		if (!slash)
			break;
		length = slash - path;
	}
	return false;
}

/* "*" matches slashes too, so the prefixed pattern tries every suffix in one call. */
static bool matches_glob(const struct glob *glob, const char *path, size_t length)
{
	const char *bare = glob->pattern + 2;

	if (length < glob->tail_length ||
	    memcmp(path + length - glob->tail_length, glob->tail, glob->tail_length) != 0)
		return false;
	return !fnmatch(bare, path, 0) || (*bare != '*' && !fnmatch(glob->pattern, path, 0));
}

bool exclude_matches(const void *filter, const char *path, size_t length)
{
	const struct exclude *exclude = filter;

	for (const struct glob *glob = exclude->globs; glob; glob = glob->next)
		if (matches_glob(glob, path, length))
			return true;
	return exclude->names && matches_name(exclude, path, length);
}

void exclude_free(struct exclude *exclude)
{
	if (!exclude)
		return;
	tdestroy(exclude->names, free);
	for (struct glob *glob = exclude->globs, *next; glob; glob = next) {
		next = glob->next;
		free(glob);
	}
	free(exclude);
}
