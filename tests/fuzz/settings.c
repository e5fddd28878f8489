// SPDX-License-Identifier: MIT
/* The bypass library's reading of the environment, against libc's. */
#include <string.h>

#include "../../bypass/settings.c" /* NOLINT(bugprone-suspicious-include) */
#include "harness.h"

struct process process;

/* The last setting that is not empty counts. */
static const char *setting(char **words, const char *prefix, const char *value)
{
	for (; *words; words++)
		if (!strncmp(*words, prefix, strlen(prefix)) && strlen(*words) > strlen(prefix))
			value = *words + strlen(prefix);
	return value;
}

FUZZ(settings)
{
	int count;
	char **real = environ, **words = split_words(data, size, &count);
	const char *mode = setting(words, "ANYCALL_BYPASS=", "exact");

	lineage = (struct lineage){ .socket = ANYCALL_SOCKET_DEFAULT };
	environ = words;
	read_settings();
	environ = real;

	assert(lineage.ready == (strcmp(mode, "none") != 0));
	assert(lineage.bounded == !strcmp(mode, "all"));
	assert(lineage.trusts_filter ==
	       !strcmp(setting(words, "ANYCALL_BYPASS_SECCOMP=", ""), "trust"));
	assert(!strncmp(lineage.socket, setting(words, "ANYCALL_SOCKET=", ANYCALL_SOCKET_DEFAULT),
			sizeof(lineage.socket) - 1));
	assert(strlen(lineage.socket) < sizeof(lineage.socket));
	free_words(words);
	return lineage.ready;
}
