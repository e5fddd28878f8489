/* SPDX-License-Identifier: MIT */
/* What each user may have of the service. Any thread may call these. */
#ifndef DAEMON_USERS_H
#define DAEMON_USERS_H

#include <stdbool.h>
#include <sys/types.h>

enum resource {
	CONNECTIONS,
	PAGES,
	RESOURCES
};

struct limits {
	unsigned int most[RESOURCES];
	unsigned int rate; /* requests a second, and also the largest burst */
};

void users_set_limits(const struct limits *limits);

/* Takes one @resource for @uid. False if the user is at the limit. */
bool users_take(uid_t uid, enum resource resource);
void users_give_back(uid_t uid, enum resource resource);

/* Counts @requests against the rate of a user who holds a connection. False if it was spent. */
bool users_spend(uid_t uid, unsigned int requests);

#endif /* DAEMON_USERS_H */
