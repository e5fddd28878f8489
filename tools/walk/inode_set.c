// SPDX-License-Identifier: MIT
/*
 * File systems give neighbouring files neighbouring numbers, so this hash table holds one
 * bitmap for each group of 64. A million files then typically take a megabyte or two.
 */
#include "inode_set.h"

#include <stdlib.h>

#include "util.h"

#define FIRST_BITS 8

struct inode_group {
	uint64_t dev, number;
	uint64_t members; /* 0 in a free slot */
};

static size_t capacity(const struct inode_set *set)
{
	return set->groups ? 1UL << set->bits : 0;
}

static struct inode_group *find(const struct inode_set *set, uint64_t dev, uint64_t number)
{
	size_t slot = hash_pair(dev, number) >> (64 - set->bits);

	while (set->groups[slot].members &&
	       (set->groups[slot].number != number || set->groups[slot].dev != dev))
		slot = (slot + 1) & (capacity(set) - 1);
	return &set->groups[slot];
}

static void grow(struct inode_set *set)
{
	struct inode_group *old = set->groups;
	size_t old_capacity = capacity(set);

	set->bits = old ? set->bits + 1 : FIRST_BITS;
	set->groups = must(calloc(1UL << set->bits, sizeof(*old)));
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].members)
			*find(set, old[i].dev, old[i].number) = old[i];
	free(old);
}

bool inode_set_add(struct inode_set *set, uint64_t dev, uint64_t ino)
{
	uint64_t member = 1ULL << (ino % 64);
	struct inode_group *group;

	if (!set->groups || set->used >= capacity(set) / 4 * 3)
		grow(set);
	group = find(set, dev, ino / 64);
	if (group->members & member)
		return false;
	set->used += !group->members;
	*group = (struct inode_group){ dev, ino / 64, group->members | member };
	return true;
}

void inode_set_destroy(struct inode_set *set)
{
	free(set->groups);
}
