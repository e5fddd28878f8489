// SPDX-License-Identifier: MIT
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

void die(int status, const char *format, ...)
{
	char message[2 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	anycall_make_printable(message);
	fflush(stdout);
	fprintf(stderr, "anycall: %s\n", message);
	exit(status);
}

void die_of_option(const char *command, int code, char **argv)
{
	const char letter[] = { '-', (char)optopt, '\0' };
	const char *word = argv[optind - 1];

	/* Within a group of letters, optind has not moved on yet. */
	if (optopt && strncmp(word, "--", 2) != 0)
		word = letter;
	die(EXIT_USAGE, "%s \"%s\": see \"anycall %s --help\"",
	    code == ':' ? "a value is missing after" : "unknown option", word, command);
}

unsigned long parse_number(const char *option, const char *text, unsigned long min,
			   unsigned long max)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end || value < min || value > max)
		die(EXIT_USAGE, "%s takes a whole number from %lu to %lu, not \"%s\"", option, min,
		    max, text);
	return value;
}

char *installed_path(char *path, const char *relative)
{
	char self[PATH_MAX];

	if (!realpath("/proc/self/exe", self))
		die(1, "/proc/self/exe: %s: mount /proc", strerror(errno));
	if (snprintf(path, PATH_MAX, "%s/%s", dirname(dirname(self)), relative) >= PATH_MAX)
		die(1, "the path of %s is too long: install under a shorter prefix", relative);
	return path;
}

char *make_temporary_directory(char *path)
{
	const char *parent = getenv("TMPDIR");

	if (!parent || !*parent)
		parent = "/tmp";
	snprintf(path, PATH_MAX, "%s/anycall.XXXXXX", parent);
	if (!mkdtemp(path))
		die(1, "cannot make a directory in %s: %s: set TMPDIR", parent, strerror(errno));
	return path;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
	remove(path);
	return 0;
}

void remove_tree(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
