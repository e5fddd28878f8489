// SPDX-License-Identifier: MIT
/* Prints the files below the current directory that start with "#!/bin/sh". */
#include <anycall.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "#!/bin/sh"

static int status;

/* perror() cannot run in the kernel, so each call leaves it and comes back. */
static void complain(const char *path)
{
	perror(path);
	status = 1;
}

static int type_of(int directory, const struct dirent64 *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN ||
	    fstatat(directory, entry->d_name, &st, AT_SYMLINK_NOFOLLOW))
		return entry->d_type;
	return IFTODT(st.st_mode);
}

static void check(int file, char *path, size_t length)
{
	char start[sizeof(MAGIC) - 1];
	ssize_t got = read(file, start, sizeof(start));

	if (got < 0)
		complain(path);
	if (got != sizeof(start) || memcmp(start, MAGIC, sizeof(start)) != 0)
		return;
	path[length] = '\n';
	if (write(STDOUT_FILENO, path, length + 1) != (ssize_t)length + 1)
		complain("standard output");
}

/* The first @length bytes of @path name @directory. */
ANYCALL static void search(int directory, char *path, size_t length)
{
	_Alignas(struct dirent64) char entries[4096];
	const struct dirent64 *entry;
	ssize_t size;

	while ((size = getdents64(directory, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size; at += entry->d_reclen) {
			int type, fd;
			size_t end;

			entry = (const struct dirent64 *)(entries + at);
			type = type_of(directory, entry);
			if ((type != DT_REG && type != DT_DIR) || strcmp(entry->d_name, ".") == 0 ||
			    strcmp(entry->d_name, "..") == 0)
				continue;
			path[length] = '/';
			end = stpcpy(path + length + 1, entry->d_name) - path;
			/* Past PATH_MAX, the kernel refuses the whole path for us. */
			fd = end < PATH_MAX ? openat(directory, entry->d_name,
						     O_RDONLY | O_NOFOLLOW | O_NONBLOCK) :
					      open(path, O_RDONLY);
			if (fd < 0) {
				complain(path);
				continue;
			}
			if (type == DT_DIR)
				search(fd, path, end);
			else
				check(fd, path, end);
			close(fd);
		}
	}
	path[length] = '\0';
	if (size < 0)
		complain(path);
}

int main(void)
{
	char path[PATH_MAX + NAME_MAX + 2] = ".";
	int top = open(path, O_RDONLY | O_DIRECTORY);

	if (top < 0)
		complain(path);
	else
		search(top, path, strlen(path));
	return status;
}
