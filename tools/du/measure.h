/* SPDX-License-Identifier: MIT */
#ifndef DU_MEASURE_H
#define DU_MEASURE_H

#include "../walk/walk.h"

/* Which files get a record of their own. The others are only summed. */
struct measure_job {
	uint32_t itemize_depth; /* those down to this depth */
	bool itemize_linked; /* those with other hard links */
};

void measure_batch(struct scan *scan, void *job);

#endif /* DU_MEASURE_H */
