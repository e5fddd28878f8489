/* SPDX-License-Identifier: MIT */
#ifndef DU_OPTIONS_H
#define DU_OPTIONS_H

#include "../walk/walk.h"
#include "size.h"

struct options {
	struct list *roots;
	bool several_roots;
	struct exclude *exclude;
	struct walk_rules rules;
	unsigned int threads;

	bool all, count_links, separate_dirs, total, inodes, null, json;
	uint32_t max_depth;
	int64_t threshold;
	size_t top; /* 0 without --top */
	struct size_style size_style;
	const char *time_format; /* NULL without --time */
};

/* Exits after a mistake, --help or --version. */
void options_parse(struct options *options, int argc, char **argv);

/* Returns the index of the one word that text abbreviates, or exits. NULL ends the words. */
int options_choose(const char *what, const char *text, const char *const *words);

#endif /* DU_OPTIONS_H */
