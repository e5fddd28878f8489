/* SPDX-License-Identifier: MIT */
/* The inside of a task, and the listings that are too long or too odd for a batch. */
#ifndef WALK_LISTING_H
#define WALK_LISTING_H

#include "scan.h"
#include "util.h"

#define FD_CLOSED (-1)

/*
 * Frame 0 always has a descriptor, and so have those from first_open up to the top, at most
 * max_open of them. The others get theirs back when the walk returns to them.
 */
struct task {
	struct scan scan;
	struct frame *top; /* NULL once all is done */
	struct frame *frames, *frames_end, *first_open;
	int max_open;
	const struct walk_options *options;
	int max_fds;
	struct text path; /* for the filter: the top frame's path, then scratch */
};

void *names_new(size_t size);
void names_free(void *block, size_t size);

/* These concern the top frame. A segment ends up filtered and in its final order. */
void read_segment(struct task *task);
/* Reads what a batch has left, unless that met the errno in error. */
void finish_segment(struct task *task, int error);
/* Of an entry, or of the listing itself if entry is NULL. */
void record_failure(struct task *task, const struct dirent64 *entry, int error);

#endif /* WALK_LISTING_H */
