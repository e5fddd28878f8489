// SPDX-License-Identifier: MIT
/*
 * The anycall command. Each subcommand is in the file of its name; cli.c has what they share,
 * and clock.c knows what a measurement means on this machine.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "doctor", doctor_main, "say what works on this machine, and what a system call costs" },
	{ "run", run_main, "run a BPF object, a compiled program or a C file" },
	{ "bench", bench_main, "compare calls from inside the kernel with plain system calls" },
	{ "profile", profile_main, "find a program's bursts of system calls, and what they cost" },
	{ "bypass", bypass_main, "run a command with getpid() and its kin answered from memory" },
};

static void print_usage(FILE *stream)
{
	fputs("Usage: anycall COMMAND [ARG...]\n\n", stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\nEach command takes --help. \"anycall --version\" prints the version.\n", stream);
}

static int dispatch(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(argv[0], commands[i].name) == 0)
			return commands[i].main(argc, argv);
	if (strcmp(argv[0], "--version") == 0)
		puts("anycall " ANYCALL_VERSION);
	else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
		print_usage(stdout);
	else
		die(EXIT_USAGE, "unknown command \"%s\": see \"anycall --help\"", argv[0]);
	return 0;
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		die(1, "cannot write the output: %s", strerror(errno));
	return status;
}
