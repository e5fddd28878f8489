// SPDX-License-Identifier: MIT
/* The profiler is a program of its own, in tools/profile, since it needs large libraries. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

int profile_main(int argc __attribute__((unused)), char **argv)
{
	char path[PATH_MAX];

	execv(installed_path(path, "libexec/anycall/anycall-profile"), argv);
	die(125, "cannot run %s: %s: install AnyCall again", path, strerror(errno));
}
