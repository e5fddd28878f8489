/* SPDX-License-Identifier: MIT */
/* The memory that a process shares with its programs. Callers serialize changes to it. */
#ifndef ANYCALL_LIB_WINDOW_H
#define ANYCALL_LIB_WINDOW_H

#include <stddef.h>

/*
 * All ANYCALL_WINDOW_SIZE bytes at @base are readable and writable, and cost nothing until
 * touched. Programs see the first @pinned. A forked child has a copy of the memory but needs
 * a new session, for which it sets @pinned to 0.
 */
struct anycall_shared_window {
	char *base;
	size_t pinned;
};

int anycall_window_reserve(struct anycall_shared_window *window);

/* Makes at least @size bytes visible to the session of @device_fd. -E2BIG: they do not fit. */
int anycall_window_grow(struct anycall_shared_window *window, int device_fd, size_t size);

/* The pages stay pinned until the session is closed too. */
void anycall_window_release(struct anycall_shared_window *window);

#endif /* ANYCALL_LIB_WINDOW_H */
