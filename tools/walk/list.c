// SPDX-License-Identifier: MIT
#include "list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output.h"
#include "quote.h"
#include "util.h"

#define BUFFER_SIZE (256 * 1024)

struct list {
	char *const *arguments; /* NULL for a file */
	const char *path;
	int fd;
	enum list_format format;
	bool started, at_end, failed;
	size_t next, end;
	char buffer[];
};

static bool is_stdin(const struct list *list)
{
	return !strcmp(list->path, "-");
}

struct list *list_from_arguments(char *const *arguments)
{
	struct list *list = must(calloc(1, sizeof(*list)));

	list->arguments = arguments;
	return list;
}

struct list *list_open(const char *path, enum list_format format)
{
	struct list *list = must(malloc(sizeof(*list) + BUFFER_SIZE));

	*list = (struct list){ .path = path, .format = format };
	list->fd = is_stdin(list) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (list->fd < 0) {
		int error = errno;

		die("cannot open %s for reading: %s", quoted(path), strerror(error));
	}
	return list;
}

static void fault(struct list *list, const char *cause)
{
	complain("%s: %s", is_stdin(list) ? "standard input" : quoted(list->path), cause);
	list->failed = true;
}

static void give_up(struct list *list, const char *cause)
{
	fault(list, cause);
	list->at_end = true;
	list->next = list->end;
}

/* The buffer holds the start of one name at most. */
static void refill(struct list *list)
{
	size_t kept = list->end - list->next;
	ssize_t size;

	kept = kept < LIST_MAX_NAME ? kept : LIST_MAX_NAME;
	memmove(list->buffer, list->buffer + list->next, kept);
	list->next = 0;
	list->end = kept;
	do
		size = read(list->fd, list->buffer + kept, BUFFER_SIZE - kept);
	while (size < 0 && should_retry(list->fd, false));

	if (size < 0)
		give_up(list, strerror(errno));
	else if (!size)
		list->at_end = true;
	else
		list->end += size;
}

static const char *next_item(struct list *list, bool wait, size_t *length)
{
	for (;;) {
		const char *item = list->buffer + list->next;
		size_t left = list->end - list->next;
		const char *stop = memchr(item, list->format == LIST_LINES ? '\n' : '\0', left);

		/* Without the check for NUL, a wrong list would be read to its end first. */
		if (stop || (left && list->at_end) ||
		    (list->format == LIST_LINES && memchr(item, '\0', left))) {
			*length = stop ? (size_t)(stop - item) : left;
			list->next += *length + (stop != NULL);
			return item;
		}
		if (list->at_end || !wait)
			return NULL;
		refill(list);
	}
}

static bool starts_with(const char *item, size_t length, const char *prefix)
{
	return length >= strlen(prefix) && !memcmp(item, prefix, strlen(prefix));
}

static bool is_blank(const char *item, size_t length)
{
	while (length && (item[length - 1] == ' ' || item[length - 1] == '\t'))
		length--;
	return !length;
}

/* These return the name in an item, or NULL if it holds none. */
static const char *clean_line(struct list *list, const char *item, size_t *length, bool only)
{
	if (memchr(item, '\0', *length)) {
		give_up(list,
			"found a NUL byte in a list of lines: NUL-separated names need -0, and UTF-16 needs converting to UTF-8");
		return NULL;
	}
	while (*length && item[*length - 1] == '\r')
		--*length;
	if (only && memchr(item, '\r', *length)) {
		give_up(list, "lines end in CR alone: convert them with \"tr '\\r' '\\n'\"");
		return NULL;
	}
	return is_blank(item, *length) ? NULL : item;
}

static const char *clean(struct list *list, const char *item, size_t *length)
{
	bool first = !list->started;
	bool only = first && list->at_end; /* no separator was found at all */

	list->started = true;
	if (first &&
	    (starts_with(item, *length, "\xff\xfe") || starts_with(item, *length, "\xfe\xff"))) {
		give_up(list,
			"the list is in UTF-16: convert it with \"iconv -f UTF-16 -t UTF-8\"");
		return NULL;
	}
	/* Lists that were joined with cat have a mark in the middle, too. */
	if ((first || list->format == LIST_LINES) && starts_with(item, *length, "\xef\xbb\xbf")) {
		item += 3;
		*length -= 3;
	}
	if (list->format == LIST_LINES)
		return clean_line(list, item, length, only);

	if (only && *length && item[*length - 1] == '\n')
		complain(
			"warning: the list has lines, but names must end with NUL, as from \"find -print0\"");
	if (list->format == LIST_NUL)
		return *length ? item : NULL;
	if (*length == 1 && *item == '-' && is_stdin(list)) {
		fault(list, "no file name of '-' is allowed here: write './-'");
		return NULL;
	}
	return item;
}

const char *list_next(struct list *list, bool wait, size_t *length)
{
	const char *name = NULL, *item;

	if (list->arguments) {
		name = *list->arguments;
		if (name)
			*length = strnlen(*list->arguments++, LIST_MAX_NAME);
		return name;
	}
	while (!name && (item = next_item(list, wait, length)))
		name = clean(list, item, length);
	if (name && *length > LIST_MAX_NAME)
		*length = LIST_MAX_NAME;
	return name;
}

bool list_finished(const struct list *list)
{
	return list->arguments ? !*list->arguments : list->at_end && list->next == list->end;
}

bool list_failed(const struct list *list)
{
	return list->failed;
}

void list_close(struct list *list)
{
	if (!list->arguments && !is_stdin(list))
		close(list->fd);
	free(list);
}
