// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

#define COLLECT_INTERVAL_MS 20

int target_find(struct target *target)
{
	if (target->command)
		return 0;
	target->pidfd = pidfd_open(target->pid, 0);
	if (target->pidfd >= 0)
		return 0;
	if (errno == ESRCH)
		complain("there is no process %d", target->pid);
	else if (errno == EINVAL || errno == ENOENT)
		complain("%d is a thread: give its process, the Tgid in /proc/%d/status",
			 target->pid, target->pid);
	else
		complain("cannot open process %d: %m", target->pid);
	return EXIT_PROFILER;
}

static void follow_descendants(struct probe *probe, pid_t parent);

static void follow_listed(struct probe *probe, const char *path)
{
	FILE *list = fopen(path, "re");
	pid_t child;

	if (!list)
		return;
	while (fscanf(list, "%d", &child) == 1) {
		/* We may be a descendant ourselves. */
		int pidfd = child == getpid() ? -1 : pidfd_open(child, 0);

		if (pidfd < 0)
			continue;
		probe_follow(probe, pidfd, false);
		close(pidfd);
		follow_descendants(probe, child);
	}
	fclose(list);
}

/* The probe catches those born from now on. Any that exit meanwhile do not matter. */
static void follow_descendants(struct probe *probe, pid_t parent)
{
	char *pattern = xprintf("/proc/%d/task/*/children", parent);
	glob_t lists = {};

	if (!glob(pattern, GLOB_NOSORT, NULL, &lists)) {
		for (size_t i = 0; i < lists.gl_pathc; i++)
			follow_listed(probe, lists.gl_pathv[i]);
	}
	globfree(&lists);
	free(pattern);
}

static int join(struct target *target, struct probe *probe)
{
	int error = target->pid == getpid() ? -EINVAL : probe_follow(probe, target->pidfd, false);

	if (error) {
		complain("cannot follow process %d: %s", target->pid,
			 error == -ENOENT ? "it has exited" : strerror(-error));
		return EXIT_PROFILER;
	}
	follow_descendants(probe, target->pid);
	if (target->seconds)
		complain("following process %d for %g s", target->pid, target->seconds);
	else
		complain("following process %d until it exits; press Ctrl-C to stop", target->pid);
	return 0;
}

/* Waits for a byte that says it is followed. Answers with errno, or by closing on exec. */
static _Noreturn void run_child(const struct target *target, int channel)
{
	int error;
	char go;

	sigprocmask(SIG_SETMASK, &target->old_mask, NULL);
	if (read(channel, &go, 1) == 1) {
		execvp(target->command[0], target->command);
		error = errno;
		send(channel, &error, sizeof(error), MSG_NOSIGNAL);
	}
	_exit(EXIT_PROFILER);
}

static int release_child(struct target *target, struct probe *probe, int channel)
{
	int error;

	target->pidfd = pidfd_open(target->pid, 0);
	error = target->pidfd < 0 ? errno : -probe_follow(probe, target->pidfd, true);
	if (error) {
		complain("cannot follow the new process: %s", strerror(error));
		return EXIT_PROFILER;
	}
	send(channel, "", 1, MSG_NOSIGNAL);
	if (read(channel, &error, sizeof(error)) != sizeof(error))
		return 0;
	complain("cannot run %s: %s", target->command[0], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int launch(struct target *target, struct probe *probe)
{
	int channel[2], status;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) ||
	    (target->pid = fork()) < 0) {
		complain("cannot start a process: %m");
		return EXIT_PROFILER;
	}
	if (!target->pid) {
		close(channel[0]);
		run_child(target, channel[1]);
	}
	/* If our parent had us ignore it, the child's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	close(channel[1]);
	status = release_child(target, probe, channel[0]);
	close(channel[0]);
	if (status)
		waitpid(target->pid, NULL, 0);
	return status;
}

/* Each mapped file is held open. The command has its own limit by now. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int target_start(struct target *target, struct probe *probe)
{
	sigset_t ending;
	int status;

	sigemptyset(&ending);
	sigaddset(&ending, SIGHUP);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGQUIT);
	sigaddset(&ending, SIGTERM);
	target->signal_fd = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
	if (target->signal_fd < 0) {
		complain("cannot watch for signals: %m");
		return EXIT_PROFILER;
	}
	sigprocmask(SIG_BLOCK, &ending, &target->old_mask);

	status = target->command ? launch(target, probe) : join(target, probe);
	raise_file_limit();
	return status;
}

/* Returns whether a signal has ended the run. A command decides that for itself. */
static bool take_signals(const struct target *target)
{
	struct signalfd_siginfo info;
	bool ended = false;

	while (read(target->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (!target->command)
			ended = true;
		else if (info.ssi_code != SI_KERNEL) /* The terminal has told the command too. */
			kill(target->pid, (int)info.ssi_signo);
	}
	return ended;
}

int target_wait(struct target *target, struct probe *probe)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	struct pollfd events[] = {
		{ .fd = target->pidfd, .events = POLLIN },
		{ .fd = target->signal_fd, .events = POLLIN },
		{ .fd = probe_fd(probe), .events = POLLIN },
	};
	int status = 0;

	for (;;) {
		poll(events, ARRAY_SIZE(events), COLLECT_INTERVAL_MS);
		if (take_signals(target) || events[0].revents)
			break;
		if (target->seconds &&
		    (double)(clock_ns(CLOCK_MONOTONIC) - start) >= target->seconds * 1e9)
			break;
		probe_collect(probe);
	}

	if (target->command)
		waitpid(target->pid, &status, 0);
	sigprocmask(SIG_SETMASK, &target->old_mask, NULL);
	close(target->signal_fd);
	close(target->pidfd);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
