/* SPDX-License-Identifier: MIT */
#ifndef DAEMON_CLOSER_H
#define DAEMON_CLOSER_H

#include <pthread.h>

/*
 * Ends the connection @fd without waiting, whatever the client has sent over it. The socket may
 * outlive the call, so it must not be in an epoll set. @options must make a detached thread.
 */
void hang_up(int fd, const pthread_attr_t *options);

#endif /* DAEMON_CLOSER_H */
