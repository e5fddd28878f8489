// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

/* The first three are also the command's own descriptors. */
enum {
	STDIN,
	STDOUT,
	STDERR,
	HOST,
	CHILDREN,
	NR_WATCHED
};

struct command {
	pid_t pid;
	struct pollfd watched[NR_WATCHED];
	/* Input that the command has yet to take. The host sends no more until it is asked. */
	struct message input;
	size_t input_taken;
};

static _Noreturn void exec_command(char **words, int pipes[][2])
{
	/* The limits that systemd gives a login. */
	const struct rlimit files = { 1024, 524288 };
	long argc = strtol(words[1], NULL, 10);
	const char *directory = words[0];
	sigset_t none;

	/* Moving the arguments over argc makes room for their NULL. */
	memmove((void *)(words + 1), (void *)(words + 2), argc * sizeof(*words));
	words[1 + argc] = NULL;
	environ = words + 2 + argc;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	setrlimit(RLIMIT_NOFILE, &files);
	for (int fd = STDIN; fd <= STDERR; fd++)
		dup2(pipes[fd][fd != STDIN], fd);
	if (chdir(directory)) {
		dprintf(STDERR, "anycall-vm: cannot enter %s in the guest: %m\n", directory);
		_exit(125);
	}
	execvp(words[1], words + 1);
	int status = errno == ENOENT ? 127 : 126;

	dprintf(STDERR, "anycall-vm: cannot run %s: %m\n", words[1]);
	_exit(status);
}

static void start(struct command *command, char **words)
{
	int pipes[STDERR + 1][2];
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	command->watched[CHILDREN].fd = signalfd(-1, &signals, SFD_CLOEXEC);
	command->watched[CHILDREN].events = POLLIN;
	command->watched[HOST] = (struct pollfd){ .fd = port, .events = POLLIN };

	/* The mode lets a command that has dropped root open /dev/stdout. */
	for (int fd = STDIN; fd <= STDERR; fd++)
		if (pipe2(pipes[fd], O_CLOEXEC) || fchmod(pipes[fd][0], 0666))
			err(1, "pipe");
	command->pid = fork();
	if (command->pid < 0)
		err(1, "fork");
	if (!command->pid)
		exec_command(words, pipes);

	for (int fd = STDIN; fd <= STDERR; fd++) {
		close(pipes[fd][fd != STDIN]);
		command->watched[fd].fd = pipes[fd][fd == STDIN];
		command->watched[fd].events = fd == STDIN ? 0 : POLLIN;
		fcntl(command->watched[fd].fd, F_SETFL, O_NONBLOCK);
	}
}

static void unwatch(struct command *command, int which)
{
	if (command->watched[which].fd >= 0)
		close(command->watched[which].fd);
	command->watched[which].fd = -1;
}

/* Returns how much there was. */
static ssize_t relay_output(struct command *command, int which)
{
	static char buffer[65536];
	ssize_t size = read(command->watched[which].fd, buffer, sizeof(buffer));

	if (size > 0)
		port_send(which == STDOUT ? MSG_STDOUT : MSG_STDERR, buffer, size);
	else if (!size)
		unwatch(command, which);
	return size;
}

/* A process left in the background may hold the pipe, and write to it, for ever. */
static void relay_last_output(struct command *command, int which)
{
	ssize_t size;
	int left = 0;

	ioctl(command->watched[which].fd, FIONREAD, &left);
	while (left > 0 && (size = relay_output(command, which)) > 0)
		left -= (int)size;
}

static void relay_input(struct command *command)
{
	struct pollfd *pipe = &command->watched[STDIN];
	ssize_t size;

	if (pipe->revents & POLLERR) {
		unwatch(command, STDIN);
		return;
	}
	size = write(pipe->fd, command->input.data + command->input_taken,
		     command->input.size - command->input_taken);
	if (size > 0)
		command->input_taken += size;
	if (command->input_taken == command->input.size) {
		pipe->events = 0;
		port_send(MSG_WANT_INPUT, "", 0);
	}
}

static void obey_host(struct command *command)
{
	struct message message = port_receive();

	if (message.kind == MSG_INPUT && message.size) {
		free(command->input.data);
		command->input = message;
		command->input_taken = 0;
		command->watched[STDIN].events = POLLOUT;
		return;
	}
	if (message.kind == MSG_INPUT)
		unwatch(command, STDIN);
	/* The command may not have made its process group yet. */
	if (message.kind == MSG_KILL && kill(-command->pid, SIGKILL))
		kill(command->pid, SIGKILL);
	free(message.data);
}

/* Orphans end here too. */
static bool reap(struct command *command, int *status)
{
	struct signalfd_siginfo info;
	bool ended = false;
	int any_status;
	pid_t pid;

	if (read(command->watched[CHILDREN].fd, &info, sizeof(info)) < 0)
		err(1, "signalfd");
	while ((pid = waitpid(-1, &any_status, WNOHANG)) > 0) {
		if (pid == command->pid) {
			*status = any_status;
			ended = true;
		}
	}
	return ended;
}

int run_command(char **words)
{
	struct command command = {};
	int status = 0;

	start(&command, words);
	port_send(MSG_WANT_INPUT, "", 0);
	do {
		while (poll(command.watched, NR_WATCHED, -1) < 0)
			;
		if (command.watched[STDIN].revents)
			relay_input(&command);
		for (int which = STDOUT; which <= STDERR; which++)
			if (command.watched[which].revents)
				relay_output(&command, which);
		if (command.watched[HOST].revents & POLLIN)
			obey_host(&command);
	} while (!command.watched[CHILDREN].revents || !reap(&command, &status));

	relay_last_output(&command, STDOUT);
	relay_last_output(&command, STDERR);
	for (int which = 0; which < NR_WATCHED; which++)
		if (which != HOST)
			unwatch(&command, which);
	free(command.input.data);
	return status;
}
