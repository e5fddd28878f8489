/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef FOREIGN_H
#define FOREIGN_H

/* What the callbacks of foreign.bpf.c have seen. */
struct tally {
	long runner; /* the thread whose runs the timer is to interrupt */
	long callbacks;
	long result; /* of their calls; one that succeeded, if any did */
};

#endif /* FOREIGN_H */
