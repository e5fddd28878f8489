// SPDX-License-Identifier: MIT
#include "example.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

const char *example_directory;

int example_load(struct example *example, const char *name, size_t size)
{
	char self[PATH_MAX], path[2 * PATH_MAX];
	int error;

	if (example_directory) {
		snprintf(path, sizeof(path), "%s/%s.bpf.o", example_directory, name);
	} else {
		/* The programs that use this are installed one level below the prefix. */
		if (!realpath("/proc/self/exe", self))
			err(1, "/proc/self/exe");
		snprintf(path, sizeof(path), "%s/lib/anycall/examples/%s.bpf.o",
			 dirname(dirname(self)), name);
	}

	error = anycall_open(path, &example->object);
	if (!error)
		error = anycall_load(example->object);
	if (!error)
		error = anycall_share(example->object, size, &example->window);
	if (error) {
		anycall_close(example->object);
		example->object = NULL;
	}
	return error;
}

int example_run(const struct example *example, int program, void *context, size_t size)
{
	int result;

	if (anycall_run(example->object, program, context, size, &result))
		errx(1, "%s", anycall_error());
	return result;
}
