// SPDX-License-Identifier: MIT
/* The options that anycall-cc reads, and the names of the objects that it asks about. */
#include <err.h>
#include <regex.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "harness.h"

static int spawned(pid_t *child, char *const *arguments)
{
	*child = 1;
	assert(strcmp(arguments[0], "linker") != 0 || (arguments[2] && !arguments[3]));
	return 0;
}

static int set(const char *variable, const char *value)
{
	assert(!strncmp(variable, "ANYCALL_CC_", 11) && strlen(value) < 4096);
	return 0;
}

#define main driver_main
#define errx(status, ...) (fprintf(stderr, __VA_ARGS__), fuzz_exit(status))
#define posix_spawnp(child, path, actions, attributes, argv, envp) spawned(child, argv)
#define waitpid(child, status, options) (*(status) = 0)
#define setenv(variable, value, replace) set(variable, value)
/* glibc takes exponential time over nested repeats. */
#define regcomp(compiled, text, flags) (strpbrk(text, "{+") || regcomp(compiled, text, flags))
#include "../../compiler/driver/main.c" /* NOLINT(bugprone-suspicious-include) */

/* Only our own options are kept from clang. */
static void parse(void *argument)
{
	struct request request = { .arguments = argument, .count = 1 };

	for (char **word = request.arguments + 1; *word; word++, request.count++)
		assert(read_option(&request, word[0], word[1]) ==
		       (strncmp(*word, "-fanycall", 9) != 0 &&
			strncmp(*word, "--ld-path=", 10) != 0));
	assert(!compile_and_explain(&request, "linker"));
}

FUZZ(driver_arguments)
{
	int count;
	char **words = split_words(data, size, &count);
	int status = catch_exit(parse, words);

	free_words(words);
	return status == RETURNED;
}
