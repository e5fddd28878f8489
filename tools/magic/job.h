/* SPDX-License-Identifier: MIT */
/* What probe_batch() looks for. Each thread has a copy, so it holds offsets and no pointers. */
#ifndef MAGIC_JOB_H
#define MAGIC_JOB_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* A signature, and the read that covers it. Neighbours with the same read share it. */
struct test {
	int64_t read_offset;
	uint32_t read_length;
	bool shares_read; /* with the test before */
	uint32_t position, length; /* within what was read */
	uint32_t bytes; /* from the start of the job */
};

/* The part of a job that a batch keeps in a local variable. */
struct probe {
	uint32_t count;
	uint32_t buffer, buffer_size; /* from the start of the job */
	enum {
		OPENAT2_KNOWS_REGULAR,
		OPENAT2_PLAIN,
		OPENAT2_MISSING
	} openat2; /* until disproved */
	/*
	 * For a lone signature that counts from the start: its read, and its first bytes. Most
	 * files are dismissed by these alone. Otherwise the length is 0.
	 */
	struct {
		int64_t offset;
		uint32_t length;
		uint64_t word, mask;
	} screen;
	bool foreign_files; /* in this batch: only the owner may use O_NOATIME */
	/* The directory of the last name from a list, while a batch runs. */
	int parent_fd;
	uint64_t parent_number;
};

struct probe_job {
	struct probe probe;
	char parent[PATH_MAX];
	struct test tests[];
};

#endif /* MAGIC_JOB_H */
