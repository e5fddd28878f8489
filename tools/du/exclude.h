/* SPDX-License-Identifier: MIT */
/* A pattern excludes a path if it matches all of it, or all that follows one of its slashes. */
#ifndef DU_EXCLUDE_H
#define DU_EXCLUDE_H

#include <stdbool.h>
#include <stddef.h>

/* NULL is the empty set. */
struct exclude;

void exclude_add(struct exclude **exclude, const char *pattern);
/* One pattern to a line. Exits if the file cannot be read. */
void exclude_add_file(struct exclude **exclude, const char *path);
bool exclude_matches(const void *exclude, const char *path, size_t length);
void exclude_free(struct exclude *exclude);

#endif /* DU_EXCLUDE_H */
