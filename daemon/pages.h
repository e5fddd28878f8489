/* SPDX-License-Identifier: MIT */
/* The pool of bypass pages. Only the main thread may reserve and settle. */
#ifndef DAEMON_PAGES_H
#define DAEMON_PAGES_H

#include <stdbool.h>
#include <sys/types.h>

#include "hooks.h"

/* @table_fd is the map of pages. Fills the pool, and starts the thread that keeps it full. */
int pages_start(int table_fd, const struct bypass_shared *shared);

/*
 * Returns the slot of an unused page, charged to @uid, for pages_settle(). -EAGAIN: the user or
 * the service is at its limit. -ENOSPC: the pool is being refilled.
 */
int pages_reserve(uid_t uid);
void pages_settle(int slot, bool used);

/* Returns a new descriptor of the page in @slot. */
int pages_open(int slot);

unsigned int pages_in_use(void);

/* An eventfd that is signalled after each refill, or -1 if there is no pool. */
int pages_refill_event(void);

#endif /* DAEMON_PAGES_H */
