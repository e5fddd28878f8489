/* SPDX-License-Identifier: MIT */
/* abuse-test is module-test with other cases. See ../module/harness.h. */
#ifndef ABUSE_H
#define ABUSE_H

#include "harness.h"

/* Gives the calling thread its own sequence, which depends only on @stream and $ABUSE_SEED. */
void seed(unsigned int stream);
/* A number from 0 to @bound - 1. */
unsigned int pick(unsigned int bound);
/* Sleeps for a random time of up to so many milliseconds. */
void nap(unsigned int milliseconds);

/* Attaches a program that maps and unmaps word 1 bytes at word 0, and returns 0 or an errno. */
int attach_mapper(void);

/* For when every session has been closed. These are leaks that kmemleak would not see. */
void await_everything_released(void);

#endif /* ABUSE_H */
