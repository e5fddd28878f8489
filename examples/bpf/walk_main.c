// SPDX-License-Identifier: MIT
/* anycall-tree-walk anycall /usr */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "text.h"
#include "walk.h"

int main(int argc, char **argv)
{
	struct example example;
	struct walk walk = {};
	int root;

	if (argc != 3 || (strcmp(argv[1], "anycall") != 0 && strcmp(argv[1], "sys") != 0))
		errx(2, "usage: anycall-tree-walk anycall|sys DIR");
	root = open(argv[2], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	anycall_make_printable(argv[2]);
	if (root < 0)
		err(2, "%s", argv[2]);

	if (strcmp(argv[1], "sys") == 0) {
		walk_plain(root, &walk);
	} else {
		if (example_load(&example, "walk", sizeof(struct walk_window)))
			errx(2, "%s", anycall_error());
		walk_anycall(&example, root, &walk);
		anycall_close(example.object);
	}

	printf("directories=%llu files=%llu bytes=%llu\n", walk.directories, walk.files,
	       walk.bytes);
	if (walk.errors)
		warnx("%s: %llu entries were unreadable or deeper than %d levels; the last: %s",
		      argv[2], walk.errors, WALK_DEPTH_MAX, strerror(-walk.last_error));
	return walk.errors != 0;
}
