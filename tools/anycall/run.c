// SPDX-License-Identifier: MIT
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <anycall/abi.h>
#include <anycall/libanycall.h>
#include <anycall/object.h>

#include "cli.h"
#include "text.h"

static const char usage[] =
	"Usage: anycall run [OPTION...] PROGRAM [ARG...]\n\n"
	"PROGRAM is a BPF object, an executable built by anycall-cc, or a C file for it.\n"
	"The options are for BPF objects:\n\n"
	"  -p, --program NAME  run this program of the object, not its first\n"
	"  -s, --share KIB     share this much of the window (default: 1024)\n"
	"  -v, --verbose       print the verifier's log if it rejects a program";

struct settings {
	const char *program;
	size_t share;
	bool verbose;
	bool given;
};

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* Only a regular file is looked into, because a pipe can be read just once. */
static bool is_executable(const char *path)
{
	struct stat status;
	Elf64_Ehdr header;
	ssize_t got;
	int fd;

	if (stat(path, &status))
		die(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s: %s", path,
		    strerror(errno));
	fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return false;
	got = read(fd, &header, sizeof(header));
	close(fd);
	return got == sizeof(header) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       header.e_machine == EM_X86_64 &&
	       (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

static void print_log(const char *log)
{
	while (*log) {
		int length = strcspn(log, "\n");
		char line[1024];

		snprintf(line, sizeof(line), "%.*s", length, log);
		anycall_make_printable(line);
		fprintf(stderr, "%s\n", line);
		log += length + (log[length] == '\n');
	}
}

static int run_object(const struct settings *settings, int argc, char **argv)
{
	struct anycall_arguments arguments = { .argc = argc, .argv = (uintptr_t)argv };
	struct anycall *object;
	int program = 0, result;
	void *window;

	if (anycall_open(argv[0], &object))
		die(EXIT_CANNOT_RUN, "%s", anycall_error());
	if (settings->program)
		program = anycall_find(object, settings->program);
	if (program < 0 || anycall_load(object) ||
	    anycall_share(object, settings->share, &window) ||
	    anycall_run(object, program, &arguments, sizeof(arguments), &result)) {
		const char *log = anycall_verifier_log(object);
		const char *hint = *log && !settings->verbose ? " with --verbose" : "";

		if (settings->verbose)
			print_log(log);
		anycall_close(object);
		die(EXIT_CANNOT_RUN, "%s%s", anycall_error(), hint);
	}
	anycall_close(object);

	if (result < 0 && result > -4096)
		die(1, "%s: the program returned %d: %s", argv[0], result, strerror(-result));
	if (result < 0 || result > 255)
		die(1, "%s: the program returned %d, which is no exit status", argv[0], result);
	return result;
}

/* Returns a descriptor of the executable, which no longer has a name. */
static int compile(const char *source)
{
	char compiler[PATH_MAX], directory[PATH_MAX], input[PATH_MAX + 2], output[PATH_MAX + 8];
	char *command[] = { compiler, "-O2", input, "-o", output, NULL };
	int error, status = -1, fd;
	pid_t child;

	installed_path(compiler, "bin/anycall-cc");
	/* The compiler must not take the name for an option or a response file. */
	snprintf(input, sizeof(input), "%s%s", strchr("-@", source[0]) ? "./" : "", source);
	snprintf(output, sizeof(output), "%s/a.out", make_temporary_directory(directory));
	error = posix_spawn(&child, compiler, NULL, NULL, command, environ);
	if (!error)
		waitpid(child, &status, 0);
	fd = open(output, O_RDONLY | O_CLOEXEC);
	remove_tree(directory);

	if (error)
		die(EXIT_CANNOT_RUN, "%s: %s: install the compiler", compiler, strerror(error));
	if (status || fd < 0)
		die(EXIT_CANNOT_RUN, "%s did not compile: see the messages above", source);
	return fd;
}

static int run(const struct settings *settings, int argc, char **argv)
{
	bool executable = is_executable(argv[0]);

	if (ends_with(argv[0], ".bpf.c"))
		die(EXIT_CANNOT_RUN,
		    "%s is BPF source: build it with \"clang-19 $(pkg-config --variable=bpf_cflags libanycall) -c\"",
		    argv[0]);
	if (!executable && !ends_with(argv[0], ".c"))
		return run_object(settings, argc, argv);
	if (settings->given)
		die(EXIT_USAGE, "%s is no BPF object: leave out the options", argv[0]);

	if (executable)
		execv(argv[0], argv);
	else
		fexecve(compile(argv[0]), argv, environ);
	die(EXIT_CANNOT_RUN, "cannot execute %s: %s", argv[0], strerror(errno));
}

int run_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "program", required_argument, NULL, 'p' },
		{ "share", required_argument, NULL, 's' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct settings settings = { .share = 1 << 20 };
	int code;

	while ((code = getopt_long(argc, argv, "+:p:s:vh", options, NULL)) != -1) {
		settings.given = true;
		switch (code) {
		case 'p':
			settings.program = optarg;
			break;
		case 's':
			settings.share =
				parse_number("--share", optarg, 0, ANYCALL_WINDOW_SIZE >> 10) << 10;
			break;
		case 'v':
			settings.verbose = true;
			break;
		case 'h':
			puts(usage);
			return 0;
		default:
			die_of_option("run", code, argv);
		}
	}
	if (optind == argc)
		die(EXIT_USAGE, "run needs a program: see \"anycall run --help\"");
	return run(&settings, argc - optind, argv + optind);
}
