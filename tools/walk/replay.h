/* SPDX-License-Identifier: MIT */
/*
 * Reads records in depth-first order, builds their paths and calls the visitor. Every decision
 * that depends on what came before is made here, which is why threads cannot change a result.
 */
#ifndef WALK_REPLAY_H
#define WALK_REPLAY_H

#include "util.h"
#include "walk.h"

#define NOT_SKIPPING UINT32_MAX

struct replay {
	const struct walk_options *options;
	struct text path;
	struct level *levels; /* the open directories */
	uint32_t depth, capacity;
	uint32_t *buckets; /* a hash table over levels, for finding cycles */
	uint32_t skip_depth; /* deeper records lie in a skipped directory */
	bool skipped_root;
	bool failed;
};

void replay_init(struct replay *replay, const struct walk_options *options);
void replay_records(struct replay *replay, const char *records, size_t size);
/* Every root so far is complete. */
void replay_settle(struct replay *replay);
void replay_destroy(struct replay *replay);

#endif /* WALK_REPLAY_H */
