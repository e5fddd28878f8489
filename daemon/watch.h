/* SPDX-License-Identifier: MIT */
/* The service's side of bypass/hooks.bpf.c. All but watch_offered() is for the main thread. */
#ifndef DAEMON_WATCH_H
#define DAEMON_WATCH_H

#include <stdbool.h>
#include <sys/socket.h>

#include "service.h"

/*
 * Loads and attaches the hooks that this kernel allows, and starts the pool of pages. They stay
 * until the process exits, which is what tells clients that it is gone. False, with the cause
 * in the log, if the kernel lacks those that every page needs.
 */
bool watch_start(bool clocks);

/* One bit for each enum bypass_class that has its hooks. */
__u32 watch_offered(void);

/*
 * Returns a new descriptor of @client's page. -ENOSPC: wait for pages_refill_event() and call
 * again. -EAGAIN: a limit. -EBUSY: something that we cannot follow shares the client's memory.
 */
int watch_enrol(const struct ucred *client, const struct anycall_request *request);

/* Takes the context switch hook off once nobody needs it. Call each second while it is true. */
bool watch_tidy(void);

#endif /* DAEMON_WATCH_H */
