// SPDX-License-Identifier: MIT
#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "../walk/util.h"
#include "probe.h"

/* Copying this much costs less than another system call. */
#define SHARED_READ 1024
#define MIN_BUFFER 4096

static bool in_head(const struct signature *signature)
{
	return signature->offset >= 0 && signature->offset + signature->length <= SHARED_READ;
}

/* Plans one read for the first signature and those after it that fit. Returns their number. */
static size_t plan_read(struct test *tests, const struct signature *signatures, size_t count)
{
	int64_t start = signatures->offset;
	uint32_t length = 0;
	size_t shared = 1;

	for (; shared < count; shared++) {
		const struct signature *next = &signatures[shared];

		if (next->offset != signatures->offset && !(in_head(signatures) && in_head(next)))
			break;
		start = next->offset < start ? next->offset : start;
	}
	for (size_t i = 0; i < shared; i++) {
		tests[i].shares_read = i > 0;
		tests[i].position = signatures[i].offset - start;
		tests[i].length = signatures[i].length;
		if (tests[i].position + tests[i].length > length)
			length = tests[i].position + tests[i].length;
	}
	tests->read_offset = start;
	tests->read_length = length;
	return shared;
}

static void plan_screen(struct probe *probe, const struct signature *signature)
{
	size_t length = signature->length < sizeof(uint64_t) ? signature->length : sizeof(uint64_t);

	probe->screen.offset = signature->offset;
	probe->screen.length = signature->length;
	memcpy(&probe->screen.word, signature->bytes, length);
	memset(&probe->screen.mask, 0xff, length);
}

void *probe_job_new(const struct signature *signatures, size_t count, size_t *job_size)
{
	size_t header = sizeof(struct probe_job) + count * sizeof(struct test);
	size_t bytes = 0, buffer_size = MIN_BUFFER;
	struct probe_job *job;

	for (size_t i = 0; i < count; i++) {
		bytes += signatures[i].length;
		if (signatures[i].length > buffer_size)
			buffer_size = signatures[i].length;
	}
	*job_size = header + bytes + buffer_size;
	job = must(calloc(1, *job_size));
	job->probe.count = count;
	job->probe.buffer = header + bytes;
	job->probe.buffer_size = buffer_size;
	job->probe.parent_fd = -1;
	if (count == 1 && signatures->offset >= 0)
		plan_screen(&job->probe, signatures);

	for (size_t i = 0, next = header; i < count; next += signatures[i++].length) {
		job->tests[i].bytes = next;
		memcpy((char *)job + next, signatures[i].bytes, signatures[i].length);
	}
	for (size_t i = 0; i < count;)
		i += plan_read(job->tests + i, signatures + i, count - i);
	return job;
}
