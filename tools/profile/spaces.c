// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "spaces.h"

#define MAX_MAPPINGS 65536

/* Returns a free slot too, unless @in_use. */
static struct space *least_recent(struct spaces *spaces, bool in_use)
{
	struct space *oldest = NULL;

	for (struct space *space = spaces->slots; space < spaces->slots + MAX_SPACES; space++) {
		if ((space->id || !in_use) && (!oldest || space->last_use < oldest->last_use))
			oldest = space;
	}
	return oldest;
}

static void drop(struct spaces *spaces, struct space *space)
{
	if (space->id)
		spaces->forget(spaces->context, space->id);
	spaces->mapping_count -= space->count;
	free(space->mappings);
	*space = (struct space){};
}

struct space *spaces_get(struct spaces *spaces, uint64_t id)
{
	struct space *space = spaces->slots;

	while (space < spaces->slots + MAX_SPACES && space->id != id)
		space++;
	if (space == spaces->slots + MAX_SPACES) {
		space = least_recent(spaces, false);
		drop(spaces, space);
		space->id = id;
	}
	space->last_use = ++spaces->clock;
	return space;
}

void spaces_map(struct spaces *spaces, uint64_t id, const struct mapping *mapping)
{
	struct space *space;
	size_t kept = 0;

	while (spaces->mapping_count >= MAX_MAPPINGS)
		drop(spaces, least_recent(spaces, true));

	space = spaces_get(spaces, id);
	for (size_t i = 0; i < space->count; i++) {
		const struct mapping *old = &space->mappings[i];

		if (old->end <= mapping->start || old->start >= mapping->end)
			space->mappings[kept++] = *old;
	}
	spaces->mapping_count += kept + 1 - space->count;
	space->count = kept;
	*append(space->mappings, space->count) = *mapping;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	for (size_t i = 0; i < space->count; i++) {
		if (address >= space->mappings[i].start && address < space->mappings[i].end)
			return &space->mappings[i];
	}
	return NULL;
}

void spaces_free(struct spaces *spaces)
{
	for (size_t i = 0; i < MAX_SPACES; i++)
		free(spaces->slots[i].mappings);
}
