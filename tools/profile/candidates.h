/* SPDX-License-Identifier: MIT */
/* Credits each call to the function that holds its loop, and judges what moving it would save. */
#ifndef PROFILE_CANDIDATES_H
#define PROFILE_CANDIDATES_H

#include "source.h"

/* A mechanism is worth using if it saves this share of the CPU time. */
#define WORTHWHILE_PERCENT 2

enum mechanism {
	MECHANISM_NONE,
	MECHANISM_ANYCALL,
	MECHANISM_BYPASS,
	MECHANISM_COUNT
};

/* A line of a candidate, and one system call that it leads to. */
struct call_site {
	const struct place *place;
	const char *through; /* the function that the line calls; NULL if it is a bare syscall */
	uint32_t call;
	uint64_t calls;
};

struct candidate {
	const struct function *function;
	bool is_runtime; /* the stacks had no frame of the program's own */
	struct call_site *sites; /* busiest first */
	size_t site_count;

	uint64_t calls;
	uint64_t bursts;
	/* Why calls cannot move into the kernel. Each is counted once, in this order. */
	uint64_t off_list, unlooped, in_library;
	uint64_t entries_saved[MECHANISM_COUNT];

	enum mechanism mechanism;
	double saving_ns;
	bool recommended;
	char *reason;
};

struct candidates {
	struct candidate *all; /* best first */
	size_t count;
	uint64_t attributed_calls;
	double possible_ns; /* what the worthwhile mechanisms would save */
	bool is_worthwhile[MECHANISM_COUNT];
};

void candidates_find(struct candidates *candidates, const struct recording *recording,
		     const struct source *source, double cpu_ns);
void candidates_free(struct candidates *candidates);
/* Whether it deserves a place in a short report. */
bool candidate_is_notable(const struct candidates *candidates, const struct candidate *candidate);
const char *mechanism_name(enum mechanism mechanism);

#endif /* PROFILE_CANDIDATES_H */
