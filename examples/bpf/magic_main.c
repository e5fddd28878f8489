// SPDX-License-Identifier: MIT
/* find . -type f | anycall-magic-search anycall */
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "magic.h"

int main(int argc, char **argv)
{
	const char *variant = argc == 2 ? argv[1] : "";
	struct magic_totals totals = {};
	struct example example;

	if (strcmp(variant, "anycall") == 0) {
		if (example_load(&example, "magic", sizeof(struct magic_batch)))
			errx(2, "%s", anycall_error());
		magic_anycall(&example, STDIN_FILENO, STDOUT_FILENO, MAGIC_PATHS_MAX, &totals);
		anycall_close(example.object);
	} else if (strcmp(variant, "sys-burst") == 0) {
		magic_sys_burst(STDIN_FILENO, STDOUT_FILENO, MAGIC_PATHS_MAX, &totals);
	} else if (strcmp(variant, "sys") == 0) {
		magic_sys(stdin, STDOUT_FILENO, &totals);
	} else if (strcmp(variant, "libc") == 0) {
		magic_libc(stdin, stdout, &totals);
	} else {
		errx(2,
		     "usage: find DIR -type f | anycall-magic-search anycall|sys-burst|sys|libc");
	}

	fprintf(stderr, "magic-search: files=%lu matches=%lu", totals.files, totals.matches);
	if (totals.entries)
		fprintf(stderr, " entries=%lu", totals.entries);
	fputc('\n', stderr);
	return totals.errors != 0;
}
