/* SPDX-License-Identifier: MIT */
/* The conclusions of a run, and the three forms in which they are written. */
#ifndef PROFILE_REPORT_H
#define PROFILE_REPORT_H

#include <stdio.h>

#include "candidates.h"
#include "target.h"

/* The longer reports list this many candidates, and this many sites of each. */
#define MAX_REPORTED 100
#define MAX_REPORTED_SITES 20

struct warning {
	const char *kind;
	char *message;
};

struct report {
	const struct recording *recording;
	const struct target *target;
	int exit_status;

	struct source source;
	struct candidates candidates;
	double cpu_ns; /* as it would be without the probe; never 0 */
	uint64_t unattributed_calls;
	char *summary;
	char *verdict;
	struct warning *warnings;
	size_t warning_count;
};

void report_build(struct report *report, struct recording *recording, const struct target *target,
		  int exit_status);
void report_free(struct report *report);

double report_percent(const struct report *report, double ns);

/* Numbers as people read them: 1,234,567 and 12.3 ms. Use as FORMAT(...).text. */
struct figure {
	char text[32];
};

struct figure format_count(uint64_t count);
struct figure format_time(double ns);

void write_table(FILE *out, const struct report *report);
void write_json(FILE *out, const struct report *report);
void write_html(FILE *out, const struct report *report);

#endif /* PROFILE_REPORT_H */
