// SPDX-License-Identifier: MIT
#include "users.h"

#include <pthread.h>
#include <stdlib.h>

#include "log.h"

#define BUCKETS 1021
#define US_PER_SECOND 1000000

/* Exists while the user holds something, or has not yet earned back recent requests. */
struct user {
	struct user *next;
	uid_t uid;
	unsigned int held[RESOURCES];
	int64_t paid_until_us; /* each request moves this on by its share of a second */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct user *buckets[BUCKETS];
static struct limits limits;

void users_set_limits(const struct limits *chosen)
{
	limits = *chosen;
}

static bool is_idle(const struct user *user)
{
	return !user->held[CONNECTIONS] && !user->held[PAGES] &&
	       user->paid_until_us <= now_ms() * 1000;
}

/* Forgets the idle users that it passes. NULL if memory has run out. */
static struct user *find(uid_t uid)
{
	struct user **link = &buckets[uid % BUCKETS];

	while (*link && (*link)->uid != uid) {
		struct user *other = *link;

		if (is_idle(other)) {
			*link = other->next;
			free(other);
		} else {
			link = &other->next;
		}
	}
	if (!*link && (*link = calloc(1, sizeof(**link))))
		(*link)->uid = uid;
	return *link;
}

bool users_take(uid_t uid, enum resource resource)
{
	struct user *user;
	bool allowed;

	pthread_mutex_lock(&lock);
	user = find(uid);
	allowed = user && user->held[resource] < limits.most[resource];
	if (allowed)
		user->held[resource]++;
	pthread_mutex_unlock(&lock);
	return allowed;
}

void users_give_back(uid_t uid, enum resource resource)
{
	pthread_mutex_lock(&lock);
	find(uid)->held[resource]--;
	pthread_mutex_unlock(&lock);
}

bool users_spend(uid_t uid, unsigned int requests)
{
	int64_t now_us = now_ms() * 1000;
	struct user *user;
	bool allowed;

	pthread_mutex_lock(&lock);
	user = find(uid);
	if (user->paid_until_us < now_us)
		user->paid_until_us = now_us;
	allowed = user->paid_until_us - now_us < US_PER_SECOND;
	if (allowed)
		user->paid_until_us += (int64_t)requests * US_PER_SECOND / limits.rate;
	pthread_mutex_unlock(&lock);
	return allowed;
}
