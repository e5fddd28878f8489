/* SPDX-License-Identifier: MIT */
#ifndef DAEMON_TRUST_H
#define DAEMON_TRUST_H

#include <limits.h>

/* What is wrong with a path, as "<the part at fault>: <cause>". */
struct fault {
	char text[PATH_MAX + 128];
};

/*
 * Opens the regular file or directory @path for reading, if nobody but root can change what the
 * path leads to, or what is in it. -EPERM: somebody else can.
 */
int open_trusted(const char *path, struct fault *fault);

#endif /* DAEMON_TRUST_H */
