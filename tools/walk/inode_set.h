/* SPDX-License-Identifier: MIT */
#ifndef WALK_INODE_SET_H
#define WALK_INODE_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero is the empty set. */
struct inode_set {
	struct inode_group *groups;
	size_t used;
	unsigned int bits; /* of the table's size */
};

/* Returns false if the inode was there already. */
bool inode_set_add(struct inode_set *set, uint64_t dev, uint64_t ino);
void inode_set_destroy(struct inode_set *set);

#endif /* WALK_INODE_SET_H */
