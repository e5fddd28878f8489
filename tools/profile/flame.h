/* SPDX-License-Identifier: MIT */
/* A flame graph of system calls, as nested HTML elements that page.css lays out. */
#ifndef PROFILE_FLAME_H
#define PROFILE_FLAME_H

#include "report.h"

void write_flame(FILE *out, const struct report *report);

#endif /* PROFILE_FLAME_H */
