/* SPDX-License-Identifier: MIT */
#ifndef DU_REPORT_H
#define DU_REPORT_H

#include "../walk/util.h"
#include "options.h"
#include "top.h"

struct report {
	const struct options *options;
	struct top top;
	struct text scratch;
	bool has_entries;
};

void report_begin(struct report *report, const struct options *options);
/* Shows the entry, unless the threshold or the ranking leaves it out. */
void report_entry(struct report *report, const struct usage *usage, const char *path,
		  bool directory);
void report_end(struct report *report, const struct usage *total, bool complete);

#endif /* DU_REPORT_H */
