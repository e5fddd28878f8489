// SPDX-License-Identifier: MIT
#include "scene.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arguments.h"

/* Times before this one were set by a call, not by the clock. */
#define LONG_AGO 1000000
#define must(call) check(call, #call)

static const char text[] = "Every descriptor that can be read starts with this to give.\n";
static uint64_t left_behind;

volatile sig_atomic_t signals_handled;

static long check(long result, const char *call)
{
	if (result < 0) {
		scene_leave();
		err(1, "%s", call);
	}
	return result;
}

static void count_signal(int number)
{
	signals_handled += number;
}

void scene_enter(void)
{
	static const gid_t groups[] = { 7, USER };

	must(dup2(STDERR_FILENO, FD_ERRORS));
	must(dup2(STDOUT_FILENO, FD_OUTPUT));
	must(dup2(must(memfd_create("passed", 0)), FD_PASSED));
	must(close_range(0, FD_LIMIT, 0));
	must(setsid());
	must(setgroups(2, groups));
	must(mount("scene", "/tmp", "tmpfs", MS_NODEV, "size=1m,huge=never"));
	must(chroot("/tmp"));
	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FD_LIMIT, FD_LIMIT }));
	must(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ FILE_SIZE_LIMIT, FILE_SIZE_LIMIT }));
	signal(SIGPIPE, count_signal);
	signal(SIGUSR1, count_signal);
	signal(SIGXFSZ, count_signal);
}

void scene_leave(void)
{
	dup2(FD_ERRORS, STDERR_FILENO);
}

static void fill(int fd)
{
	must(write(fd, text, sizeof(text)));
}

static void make_file(const char *path, int flags)
{
	int fd = must(open(path, O_CREAT | O_RDWR | flags, 0666));

	must(pwrite(fd, text, sizeof(text), 0));
	must(fsetxattr(fd, "user.a", path, strlen(path), 0));
}

static void make_sockets(void)
{
	const struct sockaddr_un address = { AF_UNIX, "/socket" };
	int pair[2];

	must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	must(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair));
	for (int fd = FD_STREAM; fd <= FD_DATAGRAM_PEER; fd++)
		fill(fd);
	for (int fd = FD_LISTENER; fd <= FD_NEW_STREAM; fd++)
		must(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
	must(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	must(bind(FD_LISTENER, &address, sizeof(address)));
	must(listen(FD_LISTENER, 4));
	must(connect(FD_CLIENT, &address, sizeof(address)));
	must(connect(FD_OTHER_CLIENT, &address, sizeof(address)));
}

static void make_zombie(void)
{
	pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions) */
	siginfo_t info;

	if (!child)
		_exit(3);
	must(waitid(P_PID, must(child), &info, WEXITED | WNOWAIT));
}

/* Descriptors are made in the order of enum descriptor. */
void scene_set(bool as_root)
{
	int pair[2];

	umask(0);
	must(chdir("/"));
	must(mkdir("d", 0777));
	must(symlink("a", "link"));
	make_file("a", 0);
	make_file("b", 0);
	make_file("d/a", O_APPEND);
	must(open("/", O_RDONLY));
	must(open("d", O_RDONLY));
	for (int i = 0; i < 2; i++) {
		must(pipe2(pair, O_NONBLOCK));
		fill(pair[1]);
	}
	make_sockets();
	must(eventfd(1, EFD_NONBLOCK));
	must(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
	must(epoll_create1(0));
	must(epoll_ctl(FD_EPOLL, EPOLL_CTL_ADD, FD_PIPE_OUT, &(struct epoll_event){ EPOLLIN }));
	must(inotify_init1(IN_NONBLOCK));
	must(inotify_add_watch(FD_INOTIFY, "/", IN_CREATE | IN_CLOSE_WRITE));
	make_zombie();
	if (!as_root)
		must(seteuid(USER));
}

static void note(uint64_t word)
{
	left_behind = mix(left_behind, word);
}

static void note_bytes(const char *bytes, long size)
{
	note(size);
	for (long at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, bytes + at, size - at < 8 ? size - at : 8);
		note(word);
	}
}

static int note_and_remove(const char *path, const struct stat *st, int type, struct FTW *place)
{
	static char bytes[FILE_SIZE_LIMIT];
	char names[256];
	long size = must(llistxattr(path, names, sizeof(names)));

	note_bytes(path, strlen(path));
	note(st->st_mode);
	note(st->st_nlink);
	note(st->st_size);
	note(st->st_rdev);
	note((uint64_t)st->st_uid << 32 | st->st_gid);
	note(st->st_mtime < LONG_AGO ? st->st_mtime : 0);
	note_bytes(names, size);
	for (const char *name = names; name < names + size; name += strlen(name) + 1)
		note_bytes(bytes, must(lgetxattr(path, name, bytes, sizeof(bytes))));
	if (type == FTW_SL) {
		note_bytes(bytes, must(readlink(path, bytes, sizeof(bytes))));
	} else if (S_ISREG(st->st_mode) && st->st_size) {
		int fd = must(open(path, O_RDONLY));

		note_bytes(bytes, must(read(fd, bytes, sizeof(bytes))));
		close(fd);
	}
	return place->level ? remove(path) : chown(path, 0, 0) ?: chmod(path, 0777);
}

/* All eventfds and their kin share one inode, which some kernels let anyone with one change. */
static void restore_anonymous_inode(void)
{
	int fd = must(eventfd(0, 0));

	if (!fchown(fd, 0, 0))
		fchmod(fd, 0600);
	close(fd);
}

uint64_t scene_clear(void)
{
	left_behind = 0;
	must(seteuid(0));
	for (int fd = 0; fd < FD_LIMIT; fd++) {
		int flags = fcntl(fd, F_GETFD);

		note(flags);
		if (flags >= 0) {
			note(fcntl(fd, F_GETFL));
			note(lseek(fd, 0, SEEK_CUR));
		}
	}
	must(close_range(0, FD_LIMIT, 0));
	restore_anonymous_inode();
	note(waitpid(-1, NULL, WNOHANG));
	note(umask(0));
	must(nftw("/.", note_and_remove, 16, FTW_DEPTH | FTW_PHYS));
	return left_behind;
}
