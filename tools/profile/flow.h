/* SPDX-License-Identifier: MIT */
/* Decides from a function's machine code whether a call in it is part of a loop. */
#ifndef PROFILE_FLOW_H
#define PROFILE_FLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_FUNCTION_BYTES (1 << 20)

struct flow;

enum loop_kind {
	LOOP_NONE,
	/* Short, and subtracts a variable: around a read or write, it finishes a short one. */
	LOOP_REMAINDER,
	LOOP_REAL,
};

/* With inlining, an instruction is a function's own, a callee's or a caller's. */
enum flow_zone {
	ZONE_OWN,
	ZONE_INNER,
	ZONE_OUTER
};

typedef enum flow_zone flow_zones(void *context, uint64_t address);

struct flow *flow_new(const uint8_t *code, size_t size, uint64_t start);
void flow_free(struct flow *flow);
/*
 * Can the instruction that holds @address run again, by a way that takes a jump of the
 * function's own and none of its callers'? A retry after an error does not count.
 */
enum loop_kind flow_loop(const struct flow *flow, uint64_t address, flow_zones *zones,
			 void *context);

#endif /* PROFILE_FLOW_H */
