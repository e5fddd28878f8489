/* SPDX-License-Identifier: MIT */
/* Turns a copy of a stack into a list of frames. */
#ifndef PROFILE_UNWIND_H
#define PROFILE_UNWIND_H

#include "spaces.h"

#define MAX_DEPTH 128
#define MAX_FRAMES 32768

/* How to find the caller. The offsets of saved values count from its stack pointer. */
struct unwind_rule {
	enum {
		RULE_FROM_BP,
		RULE_FROM_SP,
		RULE_OUTERMOST,
		RULE_UNKNOWN
	} kind;
	int32_t sp_offset;
	int32_t ip_offset;
	int32_t bp_offset; /* 0 if the frame leaves rbp alone */
};

/* One call instruction. Frame 0, with no object, stands for all code that is in no file. */
struct frame {
	struct object *object;
	uint64_t address; /* of the instruction's last byte */
	struct unwind_rule rule;
};

struct frames {
	struct frame *all;
	size_t count;
	struct index by_offset;
	bool overflowed;
};

void frames_init(struct frames *frames);
void frames_free(struct frames *frames);

/* Stores frame numbers, innermost first, and returns how many. */
size_t unwind(struct frames *frames, const struct space *space, const struct sample_record *sample,
	      uint32_t stack[MAX_DEPTH]);

#endif /* PROFILE_UNWIND_H */
