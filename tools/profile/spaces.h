/* SPDX-License-Identifier: MIT */
/* The executable mappings of the address spaces that were sampled most recently. */
#ifndef PROFILE_SPACES_H
#define PROFILE_SPACES_H

#include "object.h"

struct mapping {
	uint64_t start, end, offset;
	struct object *object;
};

struct space {
	uint64_t id; /* 0 if the slot is free */
	uint64_t last_use;
	struct mapping *mappings;
	size_t count;
};

struct spaces {
	struct space slots[MAX_SPACES];
	size_t mapping_count;
	uint64_t clock;
	/* Told of each space that is dropped, so that its mappings are sent again if needed. */
	void (*forget)(void *context, uint64_t id);
	void *context;
};

/* Makes an empty space if there is none with this id. */
struct space *spaces_get(struct spaces *spaces, uint64_t id);
/* Replaces the mappings that the new one overlaps. */
void spaces_map(struct spaces *spaces, uint64_t id, const struct mapping *mapping);
const struct mapping *space_find(const struct space *space, uint64_t address);
void spaces_free(struct spaces *spaces);

#endif /* PROFILE_SPACES_H */
