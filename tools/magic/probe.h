/* SPDX-License-Identifier: MIT */
#ifndef MAGIC_PROBE_H
#define MAGIC_PROBE_H

#include "../walk/walk.h"

/* A negative offset into a file that does not know its size means reading it. Up to here. */
#define MAX_UNSIZED_FILE (64 << 20)

struct signature {
	int64_t offset; /* from the end if negative */
	const char *bytes;
	size_t length;
	const char *label; /* the pattern as it was given, or the type's name */
};

/*
 * Returns the job for probe_batch(), to be freed with free(). A file that holds one of the
 * signatures gets a RECORD_FILE, whose code is the index of the first such.
 */
void *probe_job_new(const struct signature *signatures, size_t count, size_t *job_size);

void probe_batch(struct scan *scan, void *job);

#endif /* MAGIC_PROBE_H */
