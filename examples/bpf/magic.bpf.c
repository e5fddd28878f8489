// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <anycall/bpf.h>

#include "magic.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define TEXT __builtin_offsetof(struct magic_batch, text)

/* Reads the list until the text is full or the list ends. A pipe may need many reads. */
SEC("syscall") int fill(struct magic_job *job)
{
	anycall_while(job->filled < MAGIC_TEXT_MAX) {
		long got = read(job->input, anycall_address_at(TEXT + job->filled),
				MAGIC_TEXT_MAX - job->filled);

		if (got <= 0)
			return got == -EINTR ? anycall_again() : got;
		job->filled += got;
	}
	return 0;
}

/* Returns 1 if the file has the magic value, 0 if not, or an error. */
static __always_inline long check(struct magic_batch *batch, struct magic_job *job, __u64 path)
{
	long fd = open(path, O_RDONLY | O_CLOEXEC, 0);
	long got, difference = 0;

	if (fd < 0)
		return fd;
	got = lseek(fd, MAGIC_OFFSET, SEEK_SET);
	if (got >= 0)
		got = read(fd, anycall_address(batch, batch->header), MAGIC_SIZE);
	if (close(fd) == -EINTR) {
		job->unclosed = 1 + fd;
		return -EINTR;
	}
	if (got != MAGIC_SIZE)
		return got < 0 ? got : 0;
	/* A branch for each byte would give the verifier as many paths to follow. */
#pragma unroll
	for (unsigned int i = 0; i < MAGIC_SIZE; i++) {
		difference |= batch->header[i] ^ MAGIC[i];
		barrier_var(difference);
	}
	return !difference;
}

static __always_inline long check_next(struct magic_batch *batch, struct magic_job *job)
{
	__u64 start = TEXT + batch->paths[job->next % MAGIC_PATHS_MAX].start;
	__u64 size = batch->paths[job->next % MAGIC_PATHS_MAX].size;
	long found = check(batch, job, anycall_address_at(start));

	if (found < 0)
		return found;
	if (found) {
		*(char *)anycall_pointer(batch, start + size - 1) = '\n';
		job->unwritten = size;
		job->matches++;
	}
	job->next++;
	return 0;
}

static __always_inline long print_previous(struct magic_batch *batch, struct magic_job *job)
{
	__u64 index = (job->next - 1) % MAGIC_PATHS_MAX;
	__u64 end = TEXT + batch->paths[index].start + batch->paths[index].size;
	long written = write(job->output, anycall_address_at(end - job->unwritten), job->unwritten);

	if (written < 0)
		return written;
	job->unwritten -= written;
	return 0;
}

/* Stops at an error, which the loader reports before it runs the program again. */
SEC("syscall") int search(struct magic_job *job)
{
	struct magic_batch *batch = anycall_window();

	if (!batch)
		return -ENOMEM;
	if (job->unclosed)
		close(job->unclosed - 1);
	job->unclosed = 0;

	anycall_while(job->unwritten || job->next < job->count) {
		long error = job->unwritten ? print_previous(batch, job) : check_next(batch, job);

		if (error)
			return error == -EINTR ? anycall_again() : error;
	}
	return 0;
}
