// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "walk.h"

static void count_error(struct walk *walk, int error)
{
	walk->errors++;
	walk->last_error = -error;
}

void walk_anycall(const struct example *example, int root, struct walk *walk)
{
	struct walk_window *window = example->window;
	int error;

	window->levels[0].fd = root;
	window->levels[0].position = window->levels[0].end = 0;
	walk->depth = 1;
	error = example_run(example, 0, walk, sizeof(*walk));
	if (error)
		count_error(walk, -error);
}

static void visit(int parent, const char *name, struct walk *walk)
{
	struct stat status;
	int fd;

	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return;
	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW)) {
		count_error(walk, errno);
		return;
	}
	if (!S_ISDIR(status.st_mode)) {
		walk->files++;
		walk->bytes += status.st_size;
		return;
	}

	walk->directories++;
	if (walk->depth == WALK_DEPTH_MAX)
		count_error(walk, ELOOP);
	else if ((fd = openat(parent, name, WALK_OPEN_FLAGS)) < 0)
		count_error(walk, errno);
	else
		walk_plain(fd, walk);
}

void walk_plain(int root, struct walk *walk)
{
	char entries[8192] __attribute__((aligned(8)));
	ssize_t got;

	walk->depth++;
	while ((got = getdents64(root, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < got;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			visit(root, entry->d_name, walk);
			at += entry->d_reclen;
		}
	}
	if (got < 0)
		count_error(walk, errno);
	close(root);
	walk->depth--;
}
