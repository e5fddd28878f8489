// SPDX-License-Identifier: MIT
/*
 * Each step of the path is checked from the root down, symbolic links and their targets
 * included. What has passed can be changed only by root, so nothing can race with the open.
 */
#include "trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40

static int fail(struct fault *fault, int error, const char *path, const char *cause)
{
	snprintf(fault->text, sizeof(fault->text), "%s: %s", path, cause ?: strerror(-error));
	return error;
}

/* With an access control list, the group bits show the most that any entry grants. */
static int check_step(const char *path, bool last, struct stat *status, struct fault *fault)
{
	if (lstat(path, status))
		return fail(fault, -errno, path, NULL);
	if (status->st_uid)
		return fail(fault, -EPERM, path, "is not owned by root");
	if (S_ISLNK(status->st_mode) || !(status->st_mode & (S_IWGRP | S_IWOTH)))
		return 0;
	/* Others can add to a sticky directory, but cannot replace what root has there. */
	if (S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX && !last)
		return 0;
	return fail(fault, -EPERM, path, "is writable by others than root");
}

/* Replaces the link that is the first @length bytes of @path. False if the result is too long. */
static bool expand_link(char *path, size_t length, const char *target)
{
	const char *name = memrchr(path, '/', length);
	int kept = target[0] == '/' ? 0 : name + 1 - path;
	char expanded[PATH_MAX];
	int size =
		snprintf(expanded, sizeof(expanded), "%.*s%s%s", kept, path, target, path + length);

	if (size >= PATH_MAX)
		return false;
	memcpy(path, expanded, size + 1);
	return true;
}

/* @path is absolute, has room for PATH_MAX bytes, and ends up free of links. */
static int check_path(char *path, struct stat *status, struct fault *fault)
{
	char step[PATH_MAX], target[PATH_MAX];
	size_t length = 1;
	int links = 0;

	for (;;) {
		size_t next = length + strspn(path + length, "/");
		ssize_t size;
		int error;

		snprintf(step, sizeof(step), "%.*s", (int)length, path);
		error = check_step(step, !path[next], status, fault);
		if (error)
			return error;
		if (!S_ISLNK(status->st_mode)) {
			if (!path[next])
				return 0;
			length = next + strcspn(path + next, "/");
			continue;
		}
		size = readlink(step, target, sizeof(target) - 1);
		if (size < 0 || ++links > LINKS_MAX)
			return fail(fault, size < 0 ? -errno : -ELOOP, step, NULL);
		target[size] = '\0';
		if (!expand_link(path, length, target))
			return fail(fault, -ENAMETOOLONG, step, NULL);
		length = 1;
	}
}

int open_trusted(const char *path, struct fault *fault)
{
	char absolute[PATH_MAX] = "";
	struct stat status;
	size_t used;
	int result;

	if (path[0] != '/' && !getcwd(absolute, sizeof(absolute)))
		return fail(fault, -errno, ".", NULL);
	used = strlen(absolute);
	if (used + snprintf(absolute + used, sizeof(absolute) - used, "%s%s",
			    path[0] == '/' ? "" : "/", path) >=
	    sizeof(absolute))
		return fail(fault, -ENAMETOOLONG, path, NULL);
	result = check_path(absolute, &status, fault);
	if (result)
		return result;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return fail(fault, -EINVAL, path, "is not a regular file");
	result = open(absolute, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	return result < 0 ? fail(fault, -errno, path, NULL) : result;
}
