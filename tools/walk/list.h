/* SPDX-License-Identifier: MIT */
/* A sequence of names: from the command line, or streamed from a file as people save them. */
#ifndef WALK_LIST_H
#define WALK_LIST_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Longer names are cut to this length. That is over twice PATH_MAX, so the kernel still
 * refuses them as too long, even when the directory is looked up on its own.
 */
#define LIST_MAX_NAME 8200

enum list_format {
	LIST_LINES, /* ignores a byte order mark, CR before LF, and blank lines */
	LIST_NUL, /* ignores empty names */
	LIST_NUL_STRICT, /* as GNU's --files0-from: keeps empty names, refuses "-" in stdin */
};

struct list;

struct list *list_from_arguments(char *const *arguments);
/* "-" is standard input. Exits with a message if the file cannot be opened. */
struct list *list_open(const char *path, enum list_format format);

/*
 * Returns the next name, which is not terminated and lasts until the next call. NULL means the
 * end of the list or, without wait, that no name is at hand.
 */
const char *list_next(struct list *list, bool wait, size_t *length);
bool list_finished(const struct list *list);
/* A fault in the list was reported on stderr. */
bool list_failed(const struct list *list);
void list_close(struct list *list);

#endif /* WALK_LIST_H */
