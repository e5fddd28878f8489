// SPDX-License-Identifier: MIT
/*
 * anycall profile: finds the bursts of system calls in a program.
 *
 * During the run:
 *   probe.bpf.c   counts calls in the kernel, and samples stacks
 *   probe.c       loads it and collects from it
 *   target.c      starts or joins the process
 *   recording.c   keeps the tree of stacks, with unwind.c, spaces.c and object.c
 * Afterwards:
 *   source.c      names the frames, with debuginfo.c, and finds their loops, with flow.c
 *   candidates.c  credits calls to functions, and ranks those
 *   report.c      concludes, for table.c, json.c and html.c to write
 */
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

#define DEFAULT_PAGE "anycall-profile.html"

static const char usage[] =
	"Usage: anycall profile [OPTION...] -- COMMAND [ARGUMENT...]\n"
	"       anycall profile [OPTION...] -p PID [-d SECONDS]\n"
	"Find the bursts of system calls in a program, and what moving them would save.\n"
	"\n"
	"  -o, --output FILE       write the profile as JSON; - is standard output\n"
	"      --html [FILE]       write a page with a flame graph (default: " DEFAULT_PAGE ")\n"
	"  -p, --pid PID           follow a running process and its descendants\n"
	"  -d, --duration SECONDS  with -p, stop after this long\n"
	"  -v, --verbose           show libbpf's messages\n"
	"  -h, --help              show this help\n"
	"\n"
	"The table goes to standard error. Needs root, or CAP_BPF and CAP_PERFMON.\n";

struct options {
	struct target target;
	const char *json;
	const char *html;
	bool verbose;
};

#define refuse(format, ...)                                                         \
	do {                                                                        \
		complain(format "; see \"anycall profile --help\"", ##__VA_ARGS__); \
		exit(EXIT_USAGE);                                                   \
	} while (0)

static pid_t parse_pid(const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (*end || pid <= 0 || pid > INT_MAX)
		refuse("-p takes one process id, not \"%s\"", text);
	return (pid_t)pid;
}

static double parse_seconds(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if ((*end && strcmp(end, "s") != 0) || !isfinite(seconds) || seconds <= 0)
		refuse("-d takes a number of seconds above 0, not \"%s\"", text);
	return seconds;
}

/* In "--html ./prog -x", the next word is the command, and must never be overwritten. */
static bool names_page(char **words)
{
	const char *suffix = words[0] ? strrchr(words[0], '.') : NULL;

	if (!words[0] || (words[0][0] == '-' && words[0][1]))
		return false;
	return !strcmp(words[0], "-") || (words[1] && !strcmp(words[1], "--")) ||
	       (suffix && (!strcasecmp(suffix, ".html") || !strcasecmp(suffix, ".htm")));
}

static void check(const struct options *options)
{
	const struct target *target = &options->target;

	if (target->command && target->pid)
		refuse("give either -p or a command, but \"%s\" is there too", target->command[0]);
	if (!target->command && !target->pid)
		refuse("give a command after --, or -p PID");
	if (target->command && target->seconds)
		refuse("-d needs -p: to limit a command, run it under timeout(1)");
	if (options->json && options->html && !strcmp(options->json, options->html))
		refuse("-o and --html both name %s", options->json);
}

static void parse(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "html", optional_argument, NULL, 'H' },
		{ "pid", required_argument, NULL, 'p' },
		{ "duration", required_argument, NULL, 'd' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};

	for (;;) {
		const char *word = argv[optind];

		switch (getopt_long(argc, argv, "+:o:p:d:vh", known, NULL)) {
		case -1:
			options->target.command = optind < argc ? argv + optind : NULL;
			return;
		case 'o':
			if (!strcmp(optarg, "--"))
				refuse("%s needs a value", word);
			options->json = optarg;
			break;
		case 'H':
			options->html = optarg ?: DEFAULT_PAGE;
			if (!optarg && names_page(argv + optind))
				options->html = argv[optind++];
			break;
		case 'p':
			if (options->target.pid)
				refuse("-p can be given only once");
			options->target.pid = parse_pid(optarg);
			break;
		case 'd':
			options->target.seconds = parse_seconds(optarg);
			break;
		case 'v':
			options->verbose = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case ':':
			refuse("%s needs a value", word);
		default:
			refuse("unknown option %s", word);
		}
	}
}

/* The files come first: a closed terminal or pipe must not cost the run. */
static bool publish(const struct options *options, const struct report *report)
{
	bool written = true;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (options->json)
		written &= output_write(options->json, write_json, report);
	if (options->html)
		written &= output_write(options->html, write_html, report);
	write_table(stderr, report);
	if (written && options->html && !strcmp(options->html, DEFAULT_PAGE))
		fputs("The page is in " DEFAULT_PAGE ".\n", stderr);
	return written;
}

static int profile(struct options *options, struct recording *recording)
{
	struct probe *probe = probe_start(recording, options->verbose);
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	struct report report;
	int status;

	if (!probe)
		return EXIT_PROFILER;
	status = target_start(&options->target, probe);
	if (status) {
		probe_finish(probe);
		return status;
	}
	status = target_wait(&options->target, probe);
	recording->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start;
	probe_finish(probe);

	report_build(&report, recording, &options->target, status);
	if (!publish(options, &report))
		status = EXIT_PROFILER;
	report_free(&report);
	return status;
}

int main(int argc, char **argv)
{
	struct recording *recording;
	struct options options = {};
	int status;

	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
	parse(argc, argv, &options);
	check(&options);
	if ((options.json && !output_check(options.json)) ||
	    (options.html && !output_check(options.html)) || target_find(&options.target))
		return EXIT_PROFILER;

	recording = recording_new();
	status = profile(&options, recording);
	recording_free(recording);
	return status;
}
