// SPDX-License-Identifier: MIT
/*
 * anycalld, the one privileged service.
 *
 *   server.c    the socket and the event loop
 *   client.c    one connection; request.c parses what it sends, and closer.c ends it
 *   users.c     per-user limits
 *   watch.c     the bypass hooks, and enrolment; pages.c makes and reclaims the pages
 *   programs.c  loads installed images and attaches them to clients' sessions
 *   store.c     the installed images; trust.c refuses files that others could have changed
 */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client.h"
#include "hooks.h"
#include "log.h"
#include "server.h"
#include "store.h"
#include "users.h"
#include "watch.h"

#define EXIT_USAGE 2
#define STORE_PATH_MAX (PATH_MAX / 2)

static const char usage[] =
	"Usage: anycalld [OPTION...]\n"
	"       anycalld [--store DIR] install PROGRAM...\n"
	"       anycalld [--store DIR] remove PROGRAM|DIGEST...\n"
	"       anycalld [--store DIR] list\n\n"
	"Serves the bypass library, in the foreground. With --load-programs, it also lets every\n"
	"user run installed programs on the kernel engine, with that user's own permissions.\n\n"
	"  --socket PATH         listen here (default: " ANYCALL_SOCKET_DEFAULT ")\n"
	"  --load-programs       load installed programs for any user\n"
	"  --store DIR           where they are (default: " STORE_DEFAULT ")\n"
	"  --no-clocks           never hook context switches; CPU clocks pass through\n"
	"  --user-connections N  the most that one user may have open (default: 128)\n"
	"  --user-pages N        the most enrolled processes of one user (default: 4096)\n"
	"  --user-rate N         the most requests of one user in a second (default: 10000)\n"
	"  --help, --version";

struct settings {
	const char *socket;
	const char *store;
	bool load_programs;
	bool clocks;
	struct limits limits;
};

static unsigned int parse_limit(const char *option, const char *text, unsigned int most)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (*text < '0' || *text > '9' || *end || !value || value > most)
		die(EXIT_USAGE, "--%s cannot be \"%s\": give a whole number from 1 to %u", option,
		    text, most);
	return value;
}

static void die_of_option(int code, const char *word)
{
	const char letter[] = { '-', (char)optopt, '\0' };

	/* Within a group of letters, optind has not moved on yet. */
	if (optopt && strncmp(word, "--", 2) != 0)
		word = letter;
	die(EXIT_USAGE, "%s %s: see \"anycalld --help\"", word,
	    code == ':' ? "needs a value" : "is not an option");
}

static void parse_options(struct settings *settings, int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "load-programs", no_argument, NULL, 'l' },
		{ "store", required_argument, NULL, 'd' },
		{ "no-clocks", no_argument, NULL, 'n' },
		{ "user-connections", required_argument, NULL, 'c' },
		{ "user-pages", required_argument, NULL, 'p' },
		{ "user-rate", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{},
	};
	struct limits *limits = &settings->limits;
	int code, index = 0;

	while ((code = getopt_long(argc, argv, ":h", options, &index)) != -1) {
		const char *name = options[index].name;

		switch (code) {
		case 's':
			settings->socket = optarg;
			break;
		case 'l':
			settings->load_programs = true;
			break;
		case 'd':
			settings->store = optarg;
			break;
		case 'n':
			settings->clocks = false;
			break;
		case 'c':
			limits->most[CONNECTIONS] = parse_limit(name, optarg, 4096);
			break;
		case 'p':
			limits->most[PAGES] = parse_limit(name, optarg, BYPASS_SLOTS);
			break;
		case 'r':
			limits->rate = parse_limit(name, optarg, 1000000);
			break;
		case 'h':
		case 'v':
			puts(code == 'h' ? usage : "anycalld " ANYCALL_VERSION);
			exit(0);
		default:
			die_of_option(code, argv[optind - 1]);
		}
	}
	if (!*settings->store || strlen(settings->store) > STORE_PATH_MAX)
		die(EXIT_USAGE, "--store needs a path of 1 to %d bytes", STORE_PATH_MAX);
}

static void serve(const struct settings *settings)
{
	server_check_path(settings->socket);
	server_block_signals();
	users_set_limits(&settings->limits);
	clients_start(settings->load_programs ? settings->store : NULL);
	if (!watch_start(settings->clocks) && (!settings->load_programs || geteuid()))
		exit(1);
	server_run(settings->socket);
}

static void administer(const char *store, const char *command, char **operands)
{
	bool install = strcmp(command, "install") == 0;

	if (strcmp(command, "list") == 0) {
		if (*operands)
			die(EXIT_USAGE, "list takes no arguments: leave out \"%s\"", *operands);
		store_list(store);
		return;
	}
	if (!install && strcmp(command, "remove") != 0)
		die(EXIT_USAGE, "unknown command \"%s\": see \"anycalld --help\"", command);
	if (!*operands)
		die(EXIT_USAGE, "%s needs a program: see \"anycalld --help\"", command);
	if (geteuid())
		die(1, "only root may %s programs: use sudo", command);
	for (; *operands; operands++)
		(install ? store_install : store_remove)(store, *operands);
}

int main(int argc, char **argv)
{
	struct settings settings = {
		.socket = anycall_service_path(),
		.store = STORE_DEFAULT,
		.clocks = true,
		.limits = { .most = { [CONNECTIONS] = 128, [PAGES] = 4096 }, .rate = 10000 },
	};

	parse_options(&settings, argc, argv);
	umask(022);
	if (optind < argc)
		administer(settings.store, argv[optind], argv + optind + 1);
	else
		serve(&settings);
	if (fflush(stdout) || ferror(stdout))
		die(1, "cannot write the output: %s", strerror(errno));
	return 0;
}
