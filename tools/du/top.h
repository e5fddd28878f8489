/* SPDX-License-Identifier: MIT */
/* Keeps the largest entries of a stream. Of equal ones, the earlier ranks higher. */
#ifndef DU_TOP_H
#define DU_TOP_H

#include "../walk/walk.h"

struct entry {
	uint64_t amount; /* bytes or inodes, whichever is shown */
	struct usage usage;
	const char *path;
	bool directory;
	uint64_t serial;
};

/* Set limit, and zero the rest. */
struct top {
	size_t limit, count, capacity;
	uint64_t offers;
	struct entry *entries;
};

/* Copies the entry and its path if it ranks. */
void top_offer(struct top *top, const struct entry *entry);
/* Orders the entries from the largest down. No offer may follow. */
void top_sort(struct top *top);
void top_destroy(struct top *top);

#endif /* DU_TOP_H */
