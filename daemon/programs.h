/* SPDX-License-Identifier: MIT */
/* Loads installed images for clients, and keeps them loaded. Any thread may call these. */
#ifndef DAEMON_PROGRAMS_H
#define DAEMON_PROGRAMS_H

#include <linux/types.h>

/*
 * Attaches the programs of the image @digest in @store to @session, which a client sent. May
 * take as long as the verifier does. The errors are those of anycall_service_attach().
 */
int programs_attach(const char *store, int session, const __u8 *digest);

/* Unloads every image, so that the module can be removed. Sessions keep what they have. */
void programs_forget(void);

#endif /* DAEMON_PROGRAMS_H */
