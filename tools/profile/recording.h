/* SPDX-License-Identifier: MIT */
/* All that a run leaves behind: a tree of call stacks with counts, of bounded size. */
#ifndef PROFILE_RECORDING_H
#define PROFILE_RECORDING_H

#include "unwind.h"

#define MAX_NODES 131072
/* Once the tree is nearly full, only inner frames are kept: the loop is among them. */
#define CROWDED_NODES (MAX_NODES / 4 * 3)
#define CROWDED_DEPTH 8

/* Node 0 is the root. Leaves are system calls, and only they have counts. */
struct node {
	uint32_t parent;
	uint32_t label : 31; /* a frame, or in a leaf the call */
	uint32_t is_leaf : 1;
	uint64_t calls;
	uint64_t chained; /* those of them that continue a burst */
};

struct recording {
	struct objects objects;
	struct spaces spaces;
	struct frames frames;

	struct node *nodes;
	size_t node_count;
	struct index by_parent;
	bool stacks_shortened;
	/*
	 * The leaf of each site's latest sample. Ids are consecutive, and sites are collected
	 * long before their slot comes round again.
	 */
	struct {
		uint32_t site, leaf;
	} latest[4 * MAX_SITES];

	struct totals totals;
	uint64_t elapsed_ns;
	uint64_t burst_gap_ns;
	double transition_ns; /* of a system call that does nothing */
	double probe_ns; /* what the probe adds to each call */
};

struct recording *recording_new(void);
void recording_free(struct recording *recording);

/* Takes one record from the ring. */
void recording_add(struct recording *recording, const void *record);
/* Takes the counts that a site has gathered since its latest sample. */
void recording_add_site(struct recording *recording, const struct site *site);

#endif /* PROFILE_RECORDING_H */
