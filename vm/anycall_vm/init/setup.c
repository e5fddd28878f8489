// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "init.h"

#define NSEC_PER_SEC 1000000000

/* Closes @fd and returns whether the step failed, keeping the errno that says why. */
static int finish(int fd, bool failed)
{
	int error = errno;

	if (fd >= 0)
		close(fd);
	errno = error;
	return failed;
}

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

int load_module(const char *path)
{
	int fd = open(path, O_RDONLY);

	return finish(fd, fd < 0 || syscall(SYS_finit_module, fd, "", 0));
}

static int step_chmod(char **arg)
{
	return chmod(arg[0], number(arg[1]));
}

static int step_clock(char **arg)
{
	struct timespec now = { number(arg[0]) / NSEC_PER_SEC, number(arg[0]) % NSEC_PER_SEC };

	return clock_settime(CLOCK_REALTIME, &now);
}

static int step_copy(char **arg)
{
	int from = open(arg[0], O_RDONLY), to;
	ssize_t done = -1;
	struct stat st;

	if (from < 0 || fstat(from, &st))
		return finish(from, true);
	to = open(arg[1], O_WRONLY | O_CREAT | O_EXCL, st.st_mode & 0777);
	while (to >= 0 && (done = sendfile(to, from, NULL, 1 << 30)) > 0)
		;
	return finish(from, finish(to, done < 0));
}

static int step_insmod(char **arg)
{
	return load_module(arg[0]);
}

static int step_link_up(char **arg)
{
	struct ifreq request = { .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", arg[0]);
	return finish(fd, fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request));
}

static int step_mkdir(char **arg)
{
	return mkdir(arg[0], 0755);
}

static int step_mount(char **arg)
{
	return mount(arg[0], arg[1], arg[2], number(arg[3]), arg[4]);
}

static int step_reseed(char **arg)
{
	int fd = open("/dev/urandom", O_WRONLY);

	return finish(fd,
		      fd < 0 || write(fd, arg[0], strlen(arg[0])) < 0 || ioctl(fd, RNDRESEEDCRNG));
}

/* After a bare chroot, the kernel would refuse to create user namespaces. */
static int step_switch_root(char **arg)
{
	return chdir(arg[0]) || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".");
}

static int step_symlink(char **arg)
{
	return symlink(arg[0], arg[1]);
}

static int step_write(char **arg)
{
	int fd = open(arg[0], O_WRONLY | O_CREAT, 0644);

	return finish(fd, fd < 0 || write(fd, arg[1], strlen(arg[1])) < 0);
}

static const struct step {
	const char *name;
	int arguments;
	int (*run)(char **arg);
} steps[] = {
	{ "chmod", 2, step_chmod },
	{ "clock", 1, step_clock },
	{ "copy", 2, step_copy },
	{ "insmod", 1, step_insmod },
	{ "link-up", 1, step_link_up },
	{ "mkdir", 1, step_mkdir },
	{ "mount", 5, step_mount },
	{ "reseed", 1, step_reseed },
	{ "switch-root", 1, step_switch_root },
	{ "symlink", 2, step_symlink },
	{ "write", 2, step_write },
	{},
};

static int fail(const char *name, const char *argument)
{
	char text[512];

	snprintf(text, sizeof(text), "%s %s: %s\n", name, argument, strerror(errno));
	port_send(MSG_STDERR, text, strlen(text));
	return W_EXITCODE(1, 0);
}

/* A step whose name starts with '-' may fail. */
int setup(char **words)
{
	while (*words) {
		bool optional = **words == '-';
		const char *name = *words++ + optional;
		const struct step *step = steps;

		while (step->name && strcmp(step->name, name) != 0)
			step++;
		errno = ENOSYS;
		if (!step->name)
			return fail(name, "step");
		if (step->run(words) && !optional)
			return fail(name, words[0]);
		words += step->arguments;
	}
	return 0;
}
