// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli.h"
#include "peers.h"

/* These are newer than liburing 2.3, whose io_uring_queue_init() cannot use them. */
#define SETUP_NO_SQARRAY (1U << 16)
#define SETUP_SQ_REWIND (1U << 20)

int must(int result, const char *what)
{
	if (result < 0)
		die(1, "io_uring: cannot %s: %s", what, strerror(-result));
	return result;
}

void ring_open(struct io_uring *ring, struct io_uring_params *params, bool rewind)
{
	int fd;

	*params = (struct io_uring_params){
		.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_SUBMIT_ALL | SETUP_NO_SQARRAY |
			 (rewind ? SETUP_SQ_REWIND : 0),
	};
	fd = must(io_uring_setup(RING_ENTRIES, params), "set up a ring");
	must(io_uring_queue_mmap(fd, params, ring), "map the ring");
	ring->flags = params->flags;
	ring->features = params->features;
	ring->ring_fd = ring->enter_ring_fd = fd;
	must(io_uring_register_files_sparse(ring, SLOTS_MAX), "register slots");
	must(io_uring_register_ring_fd(ring), "register the ring");
}

void ring_clear_slots(struct io_uring *ring, unsigned int slots)
{
	int none[SLOTS_MAX];

	memset(none, -1, sizeof(none));
	must(io_uring_register_files_update(ring, 0, none, slots), "close files");
}
