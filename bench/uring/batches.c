// SPDX-License-Identifier: MIT
#include "peers.h"

static struct io_uring ring;
static struct search search;

struct search *batches_open(void)
{
	struct io_uring_params params;

	ring_open(&ring, &params, false);
	return &search;
}

static inline struct io_uring_sqe *queue_open(unsigned int path, unsigned int slot)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	io_uring_prep_openat_direct(sqe, AT_FDCWD, (char *)search.paths[path], SEARCH_OPEN_FLAGS, 0,
				    slot);
	sqe->user_data = TAG(path, slot);
	return sqe;
}

static inline void queue_read(__u64 tag)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	io_uring_prep_read(sqe, TAG_SLOT(tag), search.headers[TAG_SLOT(tag)], MAGIC_SIZE, 0);
	sqe->flags = IOSQE_FIXED_FILE;
	sqe->user_data = tag | TAG_READ;
}

/* A chain of an open and a read has one completion: the read's, or the failed open's. */
void search_linked(void)
{
	for (unsigned int next = 0, chains; next < search.count; next += chains) {
		struct io_uring_cqe *cqe;
		unsigned int head;

		for (chains = 0; chains < search.slots && next + chains < search.count; chains++) {
			queue_open(next + chains, chains)->flags =
				IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS;
			queue_read(TAG(next + chains, chains));
		}
		do
			must(io_uring_submit_and_wait(&ring, chains), "submit");
		while (io_uring_cq_ready(&ring) < chains);
		io_uring_for_each_cqe(&ring, head, cqe)
			search_judge(&search, cqe->user_data, cqe->res);
		io_uring_cq_advance(&ring, chains);
	}
	ring_clear_slots(&ring, search.slots);
}

/* Each completion leads to its slot's next request. That takes more entries, but no links. */
void search_unlinked(void)
{
	unsigned int next = 0, in_flight = 0;

	while (in_flight < search.slots && next < search.count)
		queue_open(next++, in_flight++);
	while (in_flight) {
		struct io_uring_cqe *cqe;
		unsigned int head, seen = 0;

		must(io_uring_submit_and_wait(&ring, 1), "submit");
		io_uring_for_each_cqe(&ring, head, cqe)
		{
			__u64 tag = cqe->user_data;

			seen++;
			if (!(tag & TAG_READ) && cqe->res >= 0) {
				queue_read(tag);
				continue;
			}
			search_judge(&search, tag, cqe->res);
			if (next < search.count)
				queue_open(next++, TAG_SLOT(tag));
			else
				in_flight--;
		}
		io_uring_cq_advance(&ring, seen);
	}
	ring_clear_slots(&ring, search.slots);
}

static inline long submit_nops(unsigned int count, unsigned int flags)
{
	for (unsigned int i = 0; i < count; i++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

		io_uring_prep_nop(sqe);
		sqe->flags = flags;
	}
	return must(io_uring_submit(&ring), "submit");
}

long nops_reaped(unsigned int count)
{
	unsigned int head, seen = 0, succeeded = 0;
	struct io_uring_cqe *cqe;

	submit_nops(count, 0);
	io_uring_for_each_cqe(&ring, head, cqe)
	{
		seen++;
		succeeded += !cqe->res;
	}
	io_uring_cq_advance(&ring, seen);
	return succeeded;
}

/* Only a failure has a completion. */
long nops_silent(unsigned int count)
{
	long submitted = submit_nops(count, IOSQE_CQE_SKIP_SUCCESS);

	return submitted - io_uring_cq_ready(&ring);
}
