/* SPDX-License-Identifier: MIT */
/* Starts or joins the process to profile, and waits for the end of the run. */
#ifndef PROFILE_TARGET_H
#define PROFILE_TARGET_H

#include <signal.h>
#include <sys/types.h>

#include "probe.h"

struct target {
	char **command; /* NULL to join pid */
	pid_t pid;
	double seconds; /* 0 for no limit */

	int pidfd;
	int signal_fd;
	sigset_t old_mask;
};

/* These two complain and return an exit status on failure, and otherwise 0. */

/* Checks that the process to join exists, before anything is loaded. */
int target_find(struct target *target);
int target_start(struct target *target, struct probe *probe);

/* Collects until the run ends. Returns the command's status as a shell gives it, or 0. */
int target_wait(struct target *target, struct probe *probe);

#endif /* PROFILE_TARGET_H */
