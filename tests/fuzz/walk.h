/* SPDX-License-Identifier: MIT */
#ifndef FUZZ_WALK_H
#define FUZZ_WALK_H

#include <limits.h>

#include "../../tools/walk/util.h"
#include "../../tools/walk/walk.h"
#include "harness.h"

/* Any file that the tools open will hold these bytes, and give up to @limit in one read. */
void serve(const char *data, size_t size, size_t limit);

struct command_line {
	int count;
	char **words;
};

/* Gives @parse the input as a struct command_line, and returns whether it was accepted. */
bool parse_command_line(void (*parse)(void *), const char *data, size_t size);

#endif /* FUZZ_WALK_H */
