/* SPDX-License-Identifier: MIT */
#ifndef FILTERS_H
#define FILTERS_H

#include <linux/seccomp.h>

/* Gives one call this verdict, and allows the rest. */
void filter_call(int nr, unsigned int verdict, int flags);

#endif /* FILTERS_H */
