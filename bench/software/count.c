// SPDX-License-Identifier: MIT
/*
 * Usage: count entries|instructions FILE COMMAND...
 *
 * Runs COMMAND and adds a line to FILE with what it and its descendants used. A server's clients
 * are not counted. SIGTERM is passed on. The probe costs instructions, so one run cannot give
 * both, and instructions are right only with --icount. It is for guests, and leaves its probe
 * defined.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACING "/sys/kernel/tracing/"

static pid_t child;

static void pass_on(int number)
{
	if (child > 0)
		kill(child, number);
}

/*
 * Every system call from user space passes x64_sys_call(). The module's calls do not. The probe
 * needs a name: a new thread could not inherit an anonymous one after exec().
 */
static unsigned long define_probe(void)
{
	static const char definition[] = "p:software x64_sys_call\n";
	int fd = open(TRACING "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
	char id[16] = "";

	if (fd < 0 || (write(fd, definition, strlen(definition)) < 0 && errno != EEXIST))
		err(1, "cannot define a probe in " TRACING);
	close(fd);
	fd = open(TRACING "events/kprobes/software/id", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, id, sizeof(id) - 1) < 0)
		err(1, "cannot find the probe in " TRACING);
	close(fd);
	return strtoul(id, NULL, 10);
}

static int open_probe(void)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.config = define_probe(),
		.disabled = 1,
		.inherit = 1,
		.enable_on_exec = 1,
	};
	long probe;

	probe = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (probe < 0)
		err(1, "cannot probe x64_sys_call");
	return (int)probe;
}

static uint64_t nanoseconds(struct timeval time)
{
	return time.tv_sec * 1000000000ULL + time.tv_usec * 1000ULL;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	uint64_t count;
	int probe, status;
	FILE *output;

	if (argc < 4)
		errx(2, "usage: count entries|instructions FILE COMMAND...");
	probe = strcmp(argv[1], "entries") == 0 ? open_probe() : -1;
	signal(SIGTERM, pass_on);
	child = fork();
	if (child == 0) {
		execvp(argv[3], argv + 3);
		err(127, "cannot run %s", argv[3]);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		err(1, "cannot run %s", argv[3]);

	count = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
	if (probe >= 0 && read(probe, &count, sizeof(count)) != sizeof(count))
		err(1, "cannot read the probe");
	output = fopen(argv[2], "ae");
	if (!output || fprintf(output, "%llu\n", (unsigned long long)count) < 0 || fclose(output))
		err(1, "cannot write %s", argv[2]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
