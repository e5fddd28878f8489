// SPDX-License-Identifier: MIT
/* "anycall bypass", and what "anycall doctor" says about the bypass and its service. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli.h"
#include "page.h"
#include "service.h"

#define LIBRARY "lib/libanycall-bypass.so.0"
#define STATUS_TIMEOUT_MS 2000

static const char usage[] =
	"Usage: anycall bypass [OPTION...] COMMAND [ARG...]\n\n"
	"Runs COMMAND, and what it starts, with getpid() and its kin answered from memory.\n\n"
	"  -a, --all            also getrusage() and the CPU clocks, at most 1 ms stale\n"
	"  -t, --trust-seccomp  work under an inherited filter that never kills, like Docker's\n"
	"  -v, --verbose        have each process print how many calls were bypassed";

static void set_variable(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		die(1, "cannot set %s: %s", name, strerror(errno));
}

/* Ours goes last, so that a library that fakes these calls, such as fakeroot's, still does. */
static void preload(void)
{
	const char *others = getenv("LD_PRELOAD");
	char library[PATH_MAX];
	char *list;

	if (access(installed_path(library, LIBRARY), R_OK))
		die(EXIT_CANNOT_RUN, "%s: %s: install AnyCall again", library, strerror(errno));
	if (strpbrk(library, " :"))
		die(EXIT_CANNOT_RUN,
		    "%s: LD_PRELOAD cannot name a path with a space or a colon: install AnyCall elsewhere",
		    library);
	if (others && strstr(others, library))
		return;
	if (asprintf(&list, "%s%s%s", others ?: "", others && *others ? ":" : "", library) < 0)
		die(1, "cannot set LD_PRELOAD: %s", strerror(errno));
	set_variable("LD_PRELOAD", list);
	free(list);
}

int bypass_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "trust-seccomp", no_argument, NULL, 't' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	int code;

	while ((code = getopt_long(argc, argv, "+:atvh", options, NULL)) != -1) {
		switch (code) {
		case 'a':
			set_variable("ANYCALL_BYPASS", "all");
			break;
		case 't':
			set_variable("ANYCALL_BYPASS_SECCOMP", "trust");
			break;
		case 'v':
			set_variable("BYSYSCALL_LOG", "info");
			break;
		case 'h':
			puts(usage);
			return 0;
		default:
			die_of_option("bypass", code, argv);
		}
	}
	if (optind == argc)
		die(EXIT_USAGE, "bypass needs a command: see \"anycall bypass --help\"");
	preload();
	execvp(argv[optind], argv + optind);
	die(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot execute %s: %s",
	    argv[optind], strerror(errno));
}

static int ask_status(struct anycall_reply *status)
{
	struct anycall_exchange exchange = { .request.op = ANYCALL_SERVICE_STATUS, .send_fd = -1 };
	int error = anycall_service_call(anycall_service_path(), &exchange, STATUS_TIMEOUT_MS);

	*status = exchange.reply;
	return error;
}

void doctor_bypass(void)
{
	static const char no_fexit[] = "this kernel does not allow BPF fexit programs";
	static const struct {
		const char *calls;
		const char *when;
		const char *obstacle;
	} classes[BYPASS_CLASSES] = {
		[BYPASS_SELF] = { "getpid, gettid", "" },
		[BYPASS_PARENT] = { "getppid", "" },
		[BYPASS_CREDS] = { "user and group ids", "", no_fexit },
		[BYPASS_GROUP] = { "getpgrp, getsid", "", no_fexit },
		[BYPASS_TIME] = { "getrusage, CPU clocks", " with ANYCALL_BYPASS=all",
				  "anycalld runs with --no-clocks" },
	};
	struct anycall_reply status;
	bool hooked = !ask_status(&status) && status.offered;

	for (int class = 0; class < BYPASS_CLASSES; class ++) {
		const char *calls = classes[class].calls;

		if (hooked && status.offered & BYPASS_BIT(class))
			doctor_line(calls, "bypassed%s", classes[class].when);
		else if (hooked)
			doctor_line(calls, "passed through: %s", classes[class].obstacle);
		else if (class == BYPASS_SELF)
			doctor_line(calls, "bypassed, but blind to a vfork in inline assembly");
		else
			doctor_line(calls, "passed through: needs anycalld and its hooks");
	}
	if (prctl(PR_GET_SECCOMP) > 0)
		doctor_line(
			"obstacle",
			"a seccomp filter makes all pass through: if it never kills, use \"anycall bypass --trust-seccomp\"");
}

void doctor_service(void)
{
	struct anycall_reply status;
	int error = ask_status(&status);

	doctor_line("socket", "%s", anycall_service_path());
	if (error) {
		doctor_line("anycalld", "unavailable: %s", anycall_service_explain(error));
		return;
	}
	doctor_line("anycalld", "running");
	if (status.offered)
		doctor_line("bypass pages", "%u in use", status.pages);
	else
		doctor_line("bypass pages", "none: the hooks did not load: see anycalld's log");
	doctor_line("programs for all users", "%s",
		    status.loads_programs ? "on: \"anycalld list\" shows them" :
					    "off: root can start anycalld with --load-programs");
}
