/* SPDX-License-Identifier: MIT */
/* One connection, from its request to its end. Only the main thread may call these. */
#ifndef DAEMON_CLIENT_H
#define DAEMON_CLIENT_H

#include <sys/socket.h>

/* Holds one of its user's CONNECTIONS. */
struct client {
	int fd;
	struct ucred peer;
};

enum progress {
	FINISHED, /* the connection has been closed, or belongs to another thread */
	NEEDS_REQUEST,
	NEEDS_PAGE,
};

/* @store is NULL if the service does not load programs. */
void clients_start(const char *store);

/* Fills in @client for the new connection @fd. If its user is over a limit, closes it instead. */
enum progress client_admit(struct client *client, int fd);

/* Does all that can be done without waiting. */
enum progress client_serve(const struct client *client);

void client_drop(const struct client *client, int error);

#endif /* DAEMON_CLIENT_H */
