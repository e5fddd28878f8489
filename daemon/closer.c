// SPDX-License-Identifier: MIT
/*
 * A socket may hold the last reference to a file that its client sent, and releasing a file can
 * block for as long as the client likes. So such a socket is closed on a thread. While all the
 * threads are blocked, it is sent into a socket of our own, the bin, after which our descriptor
 * is not its last reference. The first thread to come free closes the bin.
 *
 * The bin needs no limit. Each socket in it holds a descriptor in flight, and the kernel counts
 * those against their sender's RLIMIT_NOFILE.
 */
#include "closer.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "enclose.h"
#include "log.h"

#define CLOSERS_MAX 64

/* The lock covers all three. The bin's ends are -1 while there is none. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int closers;
static int bin = -1, chute = -1;

/* Discards what the client has sent, up to the first descriptor. */
static bool holds_descriptors(int fd)
{
	static char bytes[1 << 16];
	struct iovec data = { bytes, sizeof(bytes) };
	const int yes = 1;
	int unread;

	/* Nothing more can arrive after this. */
	shutdown(fd, SHUT_RDWR);
	while (!ioctl(fd, FIONREAD, &unread)) {
		struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
		ssize_t size;

		if (!unread)
			return false;
		/* Otherwise a peek skips out-of-band data, and a read frees its descriptors. */
		if (setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &yes, sizeof(yes)))
			break;
		size = recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT);
		if (size <= 0 || message.msg_flags & MSG_CTRUNC ||
		    recv(fd, bytes, size, MSG_DONTWAIT) <= 0)
			break;
	}
	return true;
}

/* Closes @fd if it was sent. */
static bool send_away(int through, int fd)
{
	char byte = 0;
	struct iovec data = { &byte, 1 };
	union one_descriptor control;
	struct msghdr message = enclose(&data, &control, fd);

	if (sendmsg(through, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return false;
	close(fd);
	return true;
}

/* A full bin goes into the new one. */
static bool renew_bin(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return false;
	if (bin >= 0 && !send_away(ends[1], bin)) {
		close(ends[0]);
		close(ends[1]);
		return false;
	}
	if (chute >= 0)
		close(chute);
	bin = ends[0];
	chute = ends[1];
	return true;
}

/* Returns -1 if there is none, and then the caller no longer counts as a closer. */
static int take_bin(void)
{
	int fd;

	pthread_mutex_lock(&lock);
	fd = bin;
	if (fd < 0)
		closers--;
	else
		close(chute);
	bin = -1;
	chute = -1;
	pthread_mutex_unlock(&lock);
	return fd;
}

static void *close_patiently(void *first)
{
	for (int fd = (int)(intptr_t)first; fd >= 0; fd = take_bin())
		close(fd);
	return NULL;
}

void hang_up(int fd, const pthread_attr_t *options)
{
	pthread_t thread;

	if (!holds_descriptors(fd)) {
		close(fd);
		return;
	}
	pthread_mutex_lock(&lock);
	if (closers < CLOSERS_MAX &&
	    !pthread_create(&thread, options, close_patiently, (void *)(intptr_t)fd))
		closers++;
	else if ((chute < 0 || !send_away(chute, fd)) && (!renew_bin() || !send_away(chute, fd)))
		say_sparingly("leaving a client's socket open: %s", strerror(errno));
	pthread_mutex_unlock(&lock);
}
