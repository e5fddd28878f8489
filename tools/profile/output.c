// SPDX-License-Identifier: MIT
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"

static bool fail(const char *path)
{
	complain("cannot write %s: %m", path);
	return false;
}

static char *directory_of(const char *path)
{
	char *copy = xprintf("%s", path), *directory = xprintf("%s", dirname(copy));

	free(copy);
	return directory;
}

/* Devices, pipes and links are written in place. */
static bool is_replaceable(const char *path)
{
	struct stat st;

	return lstat(path, &st) || S_ISREG(st.st_mode);
}

bool output_check(const char *path)
{
	bool usable = true;
	struct stat st;

	if (!strcmp(path, "-"))
		return true;
	if (!*path || path[strlen(path) - 1] == '/' || (!stat(path, &st) && S_ISDIR(st.st_mode))) {
		errno = *path ? EISDIR : ENOENT;
		return fail(path);
	}
	if (eaccess(path, W_OK) && errno != ENOENT)
		return fail(path);
	if (is_replaceable(path)) {
		char *directory = directory_of(path);

		usable = !eaccess(directory, W_OK | X_OK) || fail(path);
		free(directory);
	}
	return usable;
}

static bool write_and_close(FILE *out, report_writer *writer, const struct report *report)
{
	bool written;

	if (!out)
		return false;
	writer(out, report);
	written = !ferror(out);
	return !fclose(out) && written;
}

static mode_t mode_for(const char *path)
{
	mode_t mask = umask(0);
	struct stat st;

	umask(mask);
	return stat(path, &st) ? 0666 & ~mask : st.st_mode & 0777;
}

static bool replace(const char *path, report_writer *writer, const struct report *report)
{
	char *directory = directory_of(path);
	char *temporary = xprintf("%s/.anycall-profile.XXXXXX", directory);
	int fd = mkstemp(temporary);
	bool replaced;

	/* Not every file system has modes. */
	if (fd >= 0)
		fchmod(fd, mode_for(path));
	replaced = fd >= 0 && write_and_close(fdopen(fd, "w"), writer, report) &&
		   !rename(temporary, path);
	if (!replaced)
		fail(path);
	if (!replaced && fd >= 0)
		unlink(temporary);
	free(temporary);
	free(directory);
	return replaced;
}

bool output_write(const char *path, report_writer *writer, const struct report *report)
{
	if (!strcmp(path, "-")) {
		writer(stdout, report);
		return (!fflush(stdout) && !ferror(stdout)) || fail("to standard output");
	}
	if (is_replaceable(path))
		return replace(path, writer, report);
	return write_and_close(fopen(path, "w"), writer, report) || fail(path);
}
