/* SPDX-License-Identifier: MIT */
/*
 * The magic search and an empty operation, as fast as we could make them with io_uring.
 *
 * ring.c	sets up a ring with every option that saves work
 * batches.c	submits batches from user space, with liburing
 * loop.c	loads loop.bpf.c, which submits them from inside the kernel
 * main.c	measures each variant against AnyCall
 */
#ifndef URING_PEERS_H
#define URING_PEERS_H

#include <liburing.h>
#include <stdbool.h>

#include "loop.h"

/* Exits if the kernel lacks io_uring. With @rewind, each submission starts at the first entry. */
void ring_open(struct io_uring *ring, struct io_uring_params *params, bool rewind);
/* Closes the files that a search has left in the slots. */
void ring_clear_slots(struct io_uring *ring, unsigned int slots);
/* Exits if @result is a negative errno. */
int must(int result, const char *what);

/* Each *_open() returns where its searches take their input and leave their output. */
struct search *batches_open(void);
void search_linked(void);
void search_unlinked(void);
/* These return the number of operations that succeeded. */
long nops_reaped(unsigned int count);
long nops_silent(unsigned int count);

/* Returns NULL if the kernel has no BPF loop. */
struct search *loop_open(void);
void search_in_loop(void);
long nops_in_loop(unsigned int count);
long enter_loop(unsigned int count);

#endif /* URING_PEERS_H */
