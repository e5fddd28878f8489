/* SPDX-License-Identifier: MIT */
/* The environment variables ANYCALL_ENGINE and ANYCALL_STATS. Set-id programs ignore both. */
#ifndef ANYCALL_LIB_STATS_H
#define ANYCALL_LIB_STATS_H

#include <stdbool.h>
#include <stdint.h>

enum anycall_engine {
	ANYCALL_ENGINE_AUTO,
	ANYCALL_ENGINE_KERNEL,
	ANYCALL_ENGINE_NATIVE,
};

#define ANYCALL_ENGINE_INVALID "ANYCALL_ENGINE has an unknown value: use auto, kernel or native"

/* Returns an enum anycall_engine, or -EINVAL. Unset and empty mean "auto". */
int anycall_engine_wanted(void);

/* True unless ANYCALL_STATS is unset, empty or "0". */
bool anycall_stats_wanted(void);

/* Writes the line to standard error at once. @engine is the one that really ran. */
void anycall_stats_print(enum anycall_engine engine, uint64_t entries, uint64_t calls);

#endif /* ANYCALL_LIB_STATS_H */
