/* SPDX-License-Identifier: MIT */
/* Builds signatures from the command line. Each function exits with a message on bad input. */
#ifndef MAGIC_SIGNATURES_H
#define MAGIC_SIGNATURES_H

#include "probe.h"

struct signatures {
	struct signature *items;
	size_t count;
};

/* Keeps a pointer to the pattern. */
void signatures_add_pattern(struct signatures *set, const char *pattern, bool hex, int64_t offset);
/* names is a comma-separated list. */
void signatures_add_types(struct signatures *set, const char *names);
void signatures_destroy(struct signatures *set);

/* Prints each type with its signatures, and exits. */
_Noreturn void signatures_list_types(void);

#endif /* MAGIC_SIGNATURES_H */
