/* SPDX-License-Identifier: MIT */
/*
 * A parallel directory walker whose results do not depend on the number of threads.
 *
 * walk.c    shares tasks among threads, and bounds their memory and descriptors
 * task.c    one stretch of the walk: splitting it, and keeping its directories open
 * listing.c reads, filters and sorts the directories that need more than a batch does
 * scan.h    the system calls; compiled into each tool's ANYCALL function
 * replay.c  turns the tasks' records into calls of the visitor, in order
 *
 * The other files here hold what else the tools share: list.c, output.c, quote.c,
 * inode_set.c and util.c.
 */
#ifndef WALK_H
#define WALK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct list;
struct scan;

struct usage {
	uint64_t bytes; /* saturates at UINT64_MAX */
	uint64_t inodes;
	int64_t seconds; /* the latest time, if the rules name a clock */
	int64_t nanoseconds;
};

enum record_kind {
	RECORD_DIRECTORY,
	RECORD_FILE,
	RECORD_SUM, /* several files of one directory, without a name */
	RECORD_NO_ACCESS,
	RECORD_NO_READ,
	RECORD_NO_LISTING, /* concerns the directory at depth - 1, and has no name */
};

/* One finding. It lies in the directory most recently recorded at depth - 1. */
struct record {
	uint16_t length; /* with the name, a multiple of 8 */
	uint8_t kind;
	bool linked; /* has other hard links */
	uint32_t depth; /* 0 for a root */
	int64_t code; /* an errno, or the tool's own value in a RECORD_FILE */
	uint64_t dev, ino;
	struct usage usage;
	char name[];
};

/* Called by one thread at a time, in depth-first order. All but file() may be NULL. */
struct walk_visitor {
	/* Returns false to skip the directory, which then gets no leave(). */
	bool (*enter)(void *context, const struct record *record);
	void (*leave)(void *context, uint32_t depth, const char *path);
	/* path is NULL for a RECORD_SUM. */
	void (*file)(void *context, const struct record *record, const char *path);
	/* Called now and then with the current directory. */
	void (*progress)(void *context, const char *path);
};

enum walk_follow {
	FOLLOW_NONE,
	FOLLOW_ROOTS,
	FOLLOW_ALL
};
enum walk_clock {
	WALK_NO_TIME,
	WALK_MTIME,
	WALK_ATIME,
	WALK_CTIME
};

/* The options that batches read. */
struct walk_rules {
	enum walk_follow follow;
	enum walk_clock clock;
	bool apparent_size;
	bool one_file_system;
};

struct walk_options {
	struct walk_rules rules;
	struct list *roots;
	/*
	 * Hands every root to batch() as a regular file, without a look at it. Its d_off is the
	 * length up to the last slash, and neighbours that agree up to there have the same d_ino.
	 * It is 0 for any other root, and if the name ends there or is too long.
	 */
	bool roots_are_files;
	unsigned int threads;

	/* The tool's ANYCALL function: handles what batch_next() yields, until that ends. */
	void (*batch)(struct scan *scan, void *job);
	/* Each thread gets its own copy of the job, in memory from anycall_malloc(). */
	const void *job;
	size_t job_size;

	/* Optional. Called by any thread, before the file is touched. */
	bool (*excluded)(const void *filter, const char *path, size_t length);
	const void *filter;

	struct walk_visitor visitor;
	void *context;
};

#define WALK_MAX_THREADS 256

unsigned int walk_default_threads(void);

/* Names on stderr whatever cannot be read, and returns false if there was any. */
bool walk(const struct walk_options *options);

static inline void usage_add(struct usage *sum, const struct usage *part)
{
	sum->bytes += part->bytes;
	if (sum->bytes < part->bytes)
		sum->bytes = UINT64_MAX;
	sum->inodes += part->inodes;
	if (part->seconds > sum->seconds ||
	    (part->seconds == sum->seconds && part->nanoseconds > sum->nanoseconds)) {
		sum->seconds = part->seconds;
		sum->nanoseconds = part->nanoseconds;
	}
}

#endif /* WALK_H */
