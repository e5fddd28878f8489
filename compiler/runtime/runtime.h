/* SPDX-License-Identifier: MIT */
/*
 * The runtime that anycall-cc links into each program and shared library.
 *
 * invoke.c   runs one call, on either machine, and decides which
 * session.c  the device: start-up, loading, fork, lost descriptors
 * stack.c    the stacks that hold frames
 * heap.c     the window's allocator
 * confine/   notices when the program installs a seccomp filter
 *
 * A marked function may be called from a signal handler or just after fork(), so nothing here
 * takes a lock or calls malloc() on that path. Nothing changes errno.
 */
#ifndef ANYCALL_RUNTIME_H
#define ANYCALL_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>

#include <anycall/abi.h>

#include "program.h"
#include "stats.h"

#define relaxed_load(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define relaxed_store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* session.c */
extern const struct anycall_program *anycall_program;
extern enum anycall_engine anycall_engine;

bool anycall_session_loaded(void);
/* Loads the image if need be. False if runs must stay native, for now or for good. */
bool anycall_session_load(void);
/* Returns what the ioctl did, as a result or a negative errno. */
long anycall_session_run(struct anycall_run *request);
void anycall_session_open_gate(struct anycall_function *function);
/* Makes the first @size bytes of the window reachable by every run, now or later. */
bool anycall_session_share(size_t size);
void anycall_session_confine(void);

/* heap.c */
void anycall_heap_start(char *window, size_t reserved, size_t budget, bool (*share)(size_t));
/* Returns true if no block is in use, so that the window may be unmapped. */
bool anycall_heap_stop(void);
size_t anycall_heap_extent(void);
/* NULL if the window has no room. anycall_free() takes the block back. */
void *anycall_heap_allocate(size_t size);
void *anycall_malloc(size_t size);
void anycall_free(void *block);

/* stack.c */
struct anycall_chunk {
	struct anycall_span next; /* must be first: the machines find it at a frame's limit */
	size_t size;
	bool mapped; /* outside the window */
};

struct anycall_stack {
	struct anycall_chunk root; /* holds no frames, and leads to the first chunk */
	struct anycall_stack *next;
	const void *owner; /* the native frame of the call that uses it, or NULL */
	size_t size;
	bool outside; /* some of it is outside the window, so only the native machine can run */
	_Alignas(ANYCALL_FRAME_ALIGN) char result[ANYCALL_RESULT_MAX];
	uint64_t thread_addresses[];
};

void anycall_stacks_start(void);
void anycall_stacks_stop(void);
struct anycall_stack *anycall_stack_claim(const void *owner);
void anycall_stack_release(struct anycall_stack *stack);
void anycall_stack_grow(struct anycall_stack *stack, struct anycall_chunk *chunk, size_t size);

#endif /* ANYCALL_RUNTIME_H */
