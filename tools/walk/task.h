/* SPDX-License-Identifier: MIT */
/*
 * A task is an unbroken stretch of the depth-first order: some entries of one directory, or
 * some roots, with everything below them. One thread works on it at a time.
 */
#ifndef WALK_TASK_H
#define WALK_TASK_H

#include "scan.h"

/* Frame 0, the top frame, and a file or directory that is being opened. */
#define TASK_MIN_FDS 3

struct task;

/* What a thread brings to each batch. The pointers lead to memory from anycall_malloc(). */
struct kit {
	char *records; /* BATCH_RECORD_BYTES */
	void *job;
	const atomic_bool *hungry;
};

/*
 * Takes the next roots off the list, and waits only for the first. NULL if there are none.
 * The task, and each that is split from it, uses at most max_fds descriptors.
 */
struct task *task_from_roots(const struct walk_options *options, int max_fds);

/* Moves the end of the task's stretch to a new task. NULL if there is nothing to give. */
struct task *task_split(struct task *task);

/* Gives up everything deeper than depth, up to the first entry that is not. */
void task_prune(struct task *task, uint32_t depth);

/* Runs one batch, and returns the number of bytes that it wrote to kit->records. */
size_t task_run(struct task *task, const struct kit *kit, bool doubt_roots);

/* After a batch: the task should not go on until the visitor has seen its records. */
bool task_needs_verdict(const struct task *task);
bool task_done(const struct task *task);
void task_free(struct task *task);

#endif /* WALK_TASK_H */
