// SPDX-License-Identifier: MIT
#include "stats.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char engine_names[][8] = {
	[ANYCALL_ENGINE_AUTO] = "auto",
	[ANYCALL_ENGINE_KERNEL] = "kernel",
	[ANYCALL_ENGINE_NATIVE] = "native",
};

int anycall_engine_wanted(void)
{
	const char *value = secure_getenv("ANYCALL_ENGINE");

	if (!value || !*value)
		return ANYCALL_ENGINE_AUTO;
	for (int engine = ANYCALL_ENGINE_AUTO; engine <= ANYCALL_ENGINE_NATIVE; engine++)
		if (strcmp(value, engine_names[engine]) == 0)
			return engine;
	return -EINVAL;
}

bool anycall_stats_wanted(void)
{
	const char *value = secure_getenv("ANYCALL_STATS");

	return value && *value && strcmp(value, "0") != 0;
}

void anycall_stats_print(enum anycall_engine engine, uint64_t entries, uint64_t calls)
{
	char line[96];
	int length = snprintf(line, sizeof(line),
			      "anycall: engine=%s entries=%" PRIu64 " calls=%" PRIu64 "\n",
			      engine_names[engine], entries, calls);

	while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
		;
}
