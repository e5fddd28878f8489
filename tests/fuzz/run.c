// SPDX-License-Identifier: MIT
/* The arguments of "anycall run". Every path names /dev/null, and every object runs. */
#include <string.h>
#include <sys/stat.h>

#include <anycall/abi.h>

#define stat(path, status) (*(path) ? stat("/dev/null", status) : stat("", status))
#define posix_spawn(...) refuse_to_spawn(__VA_ARGS__)
#include "../../tools/anycall/run.c" /* NOLINT(bugprone-suspicious-include) */
#include "harness.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* No name of a source can pass for an option of the compiler. */
int refuse_to_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
		    const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	assert(!strchr("-@", argv[2][0]));
	return ENOENT;
}

int anycall_open(const char *path, struct anycall **object)
{
	*object = NULL;
	return 0;
}

int anycall_find(const struct anycall *object, const char *name)
{
	return strcmp(name, "main") ? -ENOENT : 0;
}

int anycall_load(struct anycall *object)
{
	return 0;
}

int anycall_share(struct anycall *object, size_t size, void **window)
{
	assert(size <= ANYCALL_WINDOW_SIZE && size % 1024 == 0);
	return 0;
}

int anycall_run(struct anycall *object, int program, void *context, size_t size, int *result)
{
	const struct anycall_arguments *arguments = context;

	assert(arguments->argc && !((char **)arguments->argv)[arguments->argc]);
	*result = 0;
	return 0;
}

void anycall_close(struct anycall *object)
{
}

const char *anycall_error(void)
{
	return "no such program";
}

const char *anycall_verifier_log(const struct anycall *object)
{
	return "one\033[1m\ntwo";
}

static void parse(void *argument)
{
	char **words = argument;
	int count = 0;

	while (words[count])
		count++;
	assert(!run_main(count, words));
}

FUZZ(run_arguments)
{
	int count;
	char **words = split_words(data, size, &count);
	int status = catch_exit(parse, words);

	assert(!strpbrk(messages, "\033\r"));
	free_words(words);
	return status == RETURNED;
}
