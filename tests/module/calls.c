// SPDX-License-Identifier: MIT
/*
 * Every allowed call reaches its real implementation.
 *
 * One scenario uses them all, and runs three times: with plain system calls, with a kfunc for
 * each, and by number. Its calls must succeed, and all that it observes must agree.
 */
#include <dirent.h>
#include <grp.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>

#include "harness.h"

static long (*engine)(struct step step);
static bool used[ANYCALL_NR_SYSCALLS];
static long expected[2048];
static size_t nr_expected, nr_observed;

static long plain(struct step step)
{
	const long *w = step.word;

	return errno_of(syscall(w[0], w[1], w[2], w[3], w[4], w[5], w[6]));
}

static long observe(int line, const char *text, long value)
{
	CHECK(nr_observed < ARRAY_SIZE(expected));
	if (engine == plain)
		expected[nr_expected++] = value;
	check_equal(__FILE__, line, text, value, expected[nr_observed++]);
	return value;
}

static void observe_bytes(int line, const char *text, const void *data, size_t size)
{
	unsigned long hash = 0;

	for (size_t i = 0; i < size; i++)
		hash = hash * 257 + ((const unsigned char *)data)[i];
	observe(line, text, hash);
}

static long perform(int line, const char *name, struct step step)
{
	used[step.word[0]] = true;
	return check_call(__FILE__, line, name, engine(step));
}

/* The result of DO() must be the same each time, and that of DO_VARYING() need not. */
#define DO_VARYING(name, ...) perform(__LINE__, #name, STEP(__NR_##name __VA_OPT__(, ) __VA_ARGS__))
#define DO(name, ...) observe(__LINE__, #name, DO_VARYING(name __VA_OPT__(, ) __VA_ARGS__))
#define REFUSED(error, name, ...) EQUAL(engine(STEP(__NR_##name, __VA_ARGS__)), -(error))
#define SEE(value) observe(__LINE__, #value, value)
/* Also clears the object, so that a call which fails to fill it is noticed. */
#define SEE_ALL(object)                                               \
	(observe_bytes(__LINE__, #object, &(object), sizeof(object)), \
	 memset(&(object), 0, sizeof(object)))

static char buffer[256];
static struct stat st;

static void see_stat(int line)
{
	long stable[] = { st.st_mode, st.st_nlink, st.st_uid, st.st_gid, st.st_size, st.st_blocks };

	observe_bytes(line, "struct stat", stable, sizeof(stable));
	memset(&st, 0, sizeof(st));
}

#define SEE_STAT() see_stat(__LINE__)
#define SEE_FILE(path) (OK(lstat(path, &st)), SEE_STAT())

static void reading_and_writing(void)
{
	struct iovec out[] = { { "ab", 2 }, { "cde", 3 } },
		     in[] = { { buffer, 3 }, { buffer + 9, 4 } };
	int fd = DO(open, "file", O_RDWR | O_CREAT, 0640), copy = DO(creat, "copy", 0600);
	long from = 2, to = 7;

	DO(write, fd, "0123456789", 10);
	DO(writev, fd, out, 2);
	DO(pwrite64, fd, "xy", 2, 20);
	DO(pwritev, fd, out, 2, 25, 0);
	DO(pwritev2, fd, out, 2, 0, 0, RWF_APPEND);
	DO(lseek, fd, 1, SEEK_SET);
	DO(read, fd, buffer, 4), SEE_ALL(buffer);
	DO(readv, fd, in, 2), SEE_ALL(buffer);
	DO(pread64, fd, buffer, 100, 1), SEE_ALL(buffer);
	DO(preadv, fd, in, 2, 3, 0), SEE_ALL(buffer);
	DO(preadv2, fd, in, 2, 5, 0, 0), SEE_ALL(buffer);
	REFUSED(EOPNOTSUPP, preadv2, fd, in, 2, 5, 0, 1 << 30);
	DO(ioctl, fd, FIONREAD, buffer), SEE_ALL(buffer);
	DO(sendfile, copy, fd, &from, 5), SEE(from);
	DO(copy_file_range, fd, &from, copy, &to, 6, 0), SEE(from), SEE(to);
	REFUSED(EINVAL, copy_file_range, fd, &from, copy, &to, 6, 1);
	SEE_FILE("copy");
	DO(truncate, "file", 50), SEE_FILE("file");
	DO(ftruncate, fd, 60), SEE_FILE("file");
	DO(fallocate, fd, 0, PAGE, 100), SEE_FILE("file");
	DO(fadvise64, fd, 0, 10, POSIX_FADV_RANDOM);
	REFUSED(EINVAL, fadvise64, fd, 0, 10, 99);
	DO(readahead, fd, 0, 10);
	REFUSED(EBADF, readahead, copy, 0, 10);
	DO(fsync, fd);
	DO(fdatasync, fd);
	DO(syncfs, fd);
	DO(sync_file_range, fd, 0, 10, 0);
	REFUSED(EINVAL, sync_file_range, fd, 0, 10, 99);
}

static void descriptors(void)
{
	struct open_how how = { .flags = O_WRONLY | O_APPEND };
	int fd = DO(openat, AT_FDCWD, "file", O_RDONLY, 0);
	int other = DO(openat2, AT_FDCWD, "file", &how, sizeof(how));
	int watcher = DO(inotify_init1, IN_NONBLOCK);

	DO(fcntl, other, F_GETFL);
	DO(flock, fd, LOCK_EX);
	REFUSED(EAGAIN, flock, other, LOCK_EX | LOCK_NB);
	DO(close, DO(dup, fd));
	DO(dup2, fd, 100);
	SEE(fcntl(DO(dup3, fd, 101, O_CLOEXEC), F_GETFD));
	DO(close_range, 100, 101, 0);
	REFUSED(EBADF, close, 101);
	SEE(fcntl(DO(memfd_create, "name", MFD_CLOEXEC), F_GETFD));
	DO(inotify_rm_watch, watcher, DO(inotify_add_watch, watcher, "file", IN_OPEN));
	DO(read, watcher, buffer, sizeof(buffer)), SEE_ALL(buffer);
}

static void names(void)
{
	int fd;

	DO(umask, 027);
	DO(mkdir, "dir", 0777), SEE_FILE("dir");
	DO(umask, 022);
	fd = OK(open("dir", O_DIRECTORY));
	DO(mkdirat, fd, "sub", 0711), SEE_FILE("dir/sub");
	DO(mknod, "fifo", S_IFIFO | 0600, 0), SEE_FILE("fifo");
	DO(mknodat, fd, "null", S_IFCHR | 0600, 0x103), SEE_FILE("dir/null");
	DO(symlink, "file", "link");
	DO(symlinkat, "../copy", fd, "link");
	DO(readlink, "link", buffer, 3), SEE_ALL(buffer);
	DO(readlinkat, fd, "link", buffer, 100), SEE_ALL(buffer);
	DO(link, "file", "a");
	DO(linkat, fd, "link", fd, "hard", AT_SYMLINK_FOLLOW), SEE_FILE("dir/hard");
	DO(rename, "a", "b");
	DO(renameat, AT_FDCWD, "b", fd, "c");
	DO(renameat2, fd, "c", fd, "hard", RENAME_EXCHANGE), SEE_FILE("dir/hard");
	DO(unlink, "dir/c"), SEE_FILE("copy");
	DO(unlinkat, fd, "hard", 0), SEE_FILE("file");
	DO(rmdir, "dir/sub");
	DO(getdents64, fd, buffer, sizeof(buffer));
	SEE(buffer[offsetof(struct dirent64, d_name)]);
	memset(buffer, 0, sizeof(buffer));
	DO(fchdir, fd);
	DO(getcwd, buffer, sizeof(buffer)), SEE_ALL(buffer);
	DO(chdir, "..");
}

static void attributes(void)
{
	struct timespec times[] = { { 1000, 1 }, { 2000, 2 } };
	int fd = OK(open("file", O_RDONLY));
	struct statx extended = {};
	struct statfs fs[2] = {};

	DO(chmod, "file", 0601), SEE_FILE("file");
	DO(fchmod, fd, 0602), SEE_FILE("file");
	DO(fchmodat, AT_FDCWD, "file", 0604), SEE_FILE("file");
	DO(chown, "link", 1, 2), SEE_FILE("file");
	DO(fchown, fd, 3, 4), SEE_FILE("file");
	DO(lchown, "link", 5, 6), SEE_FILE("link");
	DO(fchownat, AT_FDCWD, "link", 7, 8, AT_SYMLINK_NOFOLLOW), SEE_FILE("link");
	DO(utimensat, AT_FDCWD, "file", times, 0);
	DO(stat, "link", &st), SEE(st.st_mtime), SEE_STAT();
	DO(lstat, "link", &st), SEE_STAT();
	DO(fstat, fd, &st), SEE_STAT();
	DO(newfstatat, AT_FDCWD, "link", &st, AT_SYMLINK_NOFOLLOW), SEE_STAT();
	DO(statx, AT_FDCWD, "file", 0, STATX_BASIC_STATS, &extended), SEE_ALL(extended.stx_mtime);
	DO(statfs, "/proc", &fs[0]), SEE(fs[0].f_type);
	DO(fstatfs, fd, &fs[1]), SEE(fs[1].f_type);
	DO(access, "file", R_OK);
	REFUSED(EACCES, access, "file", X_OK);
	DO(faccessat, AT_FDCWD, "file", W_OK);
	DO(faccessat2, AT_FDCWD, "link", X_OK, AT_SYMLINK_NOFOLLOW);

	DO(setxattr, "link", "trusted.a", "1", 1, XATTR_CREATE);
	DO(lsetxattr, "link", "trusted.link", "22", 2, 0);
	DO(fsetxattr, fd, "trusted.b", "333", 3, 0);
	REFUSED(EEXIST, fsetxattr, fd, "trusted.a", "4", 1, XATTR_CREATE);
	DO(getxattr, "link", "trusted.b", buffer, 9), SEE_ALL(buffer);
	DO(lgetxattr, "link", "trusted.link", buffer, 9), SEE_ALL(buffer);
	DO(fgetxattr, fd, "trusted.a", buffer, 9), SEE_ALL(buffer);
	DO(listxattr, "link", buffer, 99), SEE_ALL(buffer);
	DO(llistxattr, "link", buffer, 99), SEE_ALL(buffer);
	DO(removexattr, "link", "trusted.a");
	DO(lremovexattr, "link", "trusted.link");
	DO(flistxattr, fd, buffer, 99), SEE_ALL(buffer);
	DO(fremovexattr, fd, "trusted.b");
}

static void pipes_and_polling(void)
{
	struct epoll_event event = { EPOLLIN, { .u64 = 77 } };
	int first[2], second[2], epoll = DO(epoll_create1, EPOLL_CLOEXEC);
	struct timespec now = {};
	struct pollfd watch;
	long offset = 1;
	fd_set set;

	DO(pipe, first);
	DO(pipe2, second, O_NONBLOCK);
	REFUSED(EAGAIN, read, second[0], buffer, 1);
	DO(splice, OK(open("file", O_RDONLY)), &offset, first[1], NULL, 5, 0), SEE(offset);
	REFUSED(EINVAL, splice, first[0], NULL, second[1], NULL, 5, 1 << 20);
	DO(tee, first[0], second[1], 3, 0);
	DO(read, second[0], buffer, 9), SEE_ALL(buffer);
	DO(read, DO(eventfd2, 5, 0), buffer, 8), SEE_ALL(buffer);

	watch = (struct pollfd){ first[0], POLLIN, 0 };
	DO(poll, &watch, 1, 0), SEE_ALL(watch.revents);
	DO(ppoll, &watch, 1, &now, NULL, 8), SEE_ALL(watch.revents);
	FD_ZERO(&set);
	FD_SET(first[0], &set);
	FD_SET(second[0], &set);
	DO(select, second[1], &set, NULL, NULL, &now);
	DO(pselect6, second[1], &set, NULL, NULL, &now, NULL), SEE_ALL(set);
	DO(epoll_create, 1);
	DO(epoll_ctl, epoll, EPOLL_CTL_ADD, first[0], &event);
	DO(epoll_wait, epoll, buffer, 2, 0), SEE_ALL(buffer);
	DO(epoll_pwait, epoll, buffer, 2, 0, NULL, 8), SEE_ALL(buffer);
	DO(epoll_pwait2, epoll, buffer, 2, &now, NULL, 8), SEE_ALL(buffer);
}

static void sockets(void)
{
	struct sockaddr_un address = { AF_UNIX, "stream" }, other = { AF_UNIX, "datagram" };
	struct iovec out = { "message", 7 }, in = { buffer, 99 };
	struct mmsghdr sent = { { .msg_iov = &out, .msg_iovlen = 1 }, 0 };
	struct mmsghdr received = { { .msg_iov = &in, .msg_iovlen = 1 }, 0 };
	int server = DO(socket, AF_UNIX, SOCK_STREAM, 0), pair[2], one = 1;
	socklen_t size = sizeof(buffer);

	DO(bind, server, &address, sizeof(address));
	DO(listen, server, 2);
	for (int i = 0; i < 2; i++) {
		pair[i] = DO(socket, AF_UNIX, SOCK_STREAM, 0);
		DO(connect, pair[i], &address, sizeof(address));
	}
	DO(getsockname, DO(accept, server, NULL, NULL), buffer, &size), SEE_ALL(buffer);
	SEE(fcntl(DO(accept4, server, NULL, NULL, SOCK_NONBLOCK), F_GETFL));
	DO(getpeername, pair[0], buffer, &size), SEE_ALL(buffer);
	DO(setsockopt, server, SOL_SOCKET, SO_PASSCRED, &one, sizeof(one));
	DO(getsockopt, server, SOL_SOCKET, SO_PASSCRED, buffer, &size), SEE_ALL(buffer);
	DO(shutdown, pair[0], SHUT_RD);
	DO(read, pair[0], buffer, 1);

	DO(socketpair, AF_UNIX, SOCK_DGRAM, 0, pair);
	DO(sendmsg, pair[0], &sent.msg_hdr, 0);
	DO(recvmsg, pair[1], &received.msg_hdr, 0), SEE_ALL(buffer);
	DO(sendmmsg, pair[0], &sent, 1, 0), SEE(sent.msg_len);
	DO(recvmmsg, pair[1], &received, 1, 0, NULL), SEE_ALL(buffer);

	server = DO(socket, AF_UNIX, SOCK_DGRAM, 0);
	DO(bind, server, &other, sizeof(other));
	DO(sendto, server, "six", 3, 0, &other, sizeof(other));
	size = 99;
	DO(recvfrom, server, buffer, 9, 0, buffer + 16, &size), SEE(size), SEE_ALL(buffer);
}

#define SEE_NOW(seconds) CHECK(labs((seconds) - time(NULL)) < 600)

static void clocks(void)
{
	struct itimerspec timer = { { 500, 0 }, { 900, 0 } };
	struct timespec spec = {}, brief = { 0, 1 };
	int fd = DO(timerfd_create, CLOCK_MONOTONIC, 0);
	struct tms spent = { .tms_cutime = -1 };
	struct rusage usage = {};
	struct timeval value = {};

	SEE_NOW(DO_VARYING(time, NULL));
	DO(gettimeofday, &value, NULL), SEE_NOW(value.tv_sec);
	DO(clock_gettime, CLOCK_REALTIME, &spec), SEE_NOW(spec.tv_sec);
	DO(clock_getres, CLOCK_MONOTONIC_COARSE, &spec), SEE_ALL(spec);
	DO(nanosleep, &brief, NULL);
	DO(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &brief, NULL);
	DO_VARYING(times, &spent), SEE(spent.tms_cutime >= 0);
	DO(getrusage, RUSAGE_SELF, &usage), SEE(usage.ru_minflt > 0);
	DO(timerfd_settime, fd, 0, &timer, NULL), SEE_ALL(timer);
	DO(timerfd_gettime, fd, &timer), SEE_ALL(timer.it_interval);
}

static void exit_with_three(void)
{
	_exit(3);
}

static void identity(void)
{
	struct sysinfo machine = {};
	struct utsname system = {};
	int status = 0;

	DO(getpid), DO(gettid), DO(getppid), DO(getpgrp), DO(getpgid, 0), DO(getsid, 0);
	DO(getuid), DO(geteuid), DO(getgid), DO(getegid);
	DO(getresuid, buffer, buffer + 4, buffer + 8), SEE_ALL(buffer);
	DO(getresgid, buffer, buffer + 4, buffer + 8), SEE_ALL(buffer);
	DO(getgroups, 9, buffer), SEE_ALL(buffer);
	DO(uname, &system), SEE_ALL(system);
	DO(getrlimit, RLIMIT_NOFILE, buffer), SEE_ALL(buffer);
	DO(getpriority, PRIO_PROCESS, 0);
	DO(sched_yield);
	DO(sysinfo, &machine), SEE(machine.totalram);
	DO(getrandom, buffer, 16, 0), SEE(memcmp(buffer, buffer + 16, 16) != 0);
	memset(buffer, 0, sizeof(buffer));
	DO_VARYING(wait4, spawn(exit_with_three), &status, 0, NULL), SEE(status);
	signals_caught = 0;
	DO(kill, getpid(), SIGUSR1), SEE(signals_caught);
	DO(tgkill, getpid(), gettid(), SIGUSR1), SEE(signals_caught);
}

static void play(long (*how)(struct step step), const char *name)
{
	int first_free = OK(dup(0));

	close(first_free);
	engine = how;
	nr_observed = 0;
	OK(mkdir("here", 0755));
	OK(chdir("here"));
	reading_and_writing();
	descriptors();
	names();
	attributes();
	pipes_and_polling();
	sockets();
	clocks();
	identity();
	EQUAL(nr_observed, nr_expected);
	OK(close_range(first_free, device.fd - 1, 0));
	OK(chdir(".."));
	OK(rename("here", name));
}

TEST(every_call_matches_the_plain_one)
{
	/* Distinct ids tell the calls that return them apart. */
	OK(setgroups(2, (gid_t[]){ 21, 22 }));
	OK(setresgid(11, 12, 13));
	OK(setresuid(0, 0, 14));
	OK(setpgid(0, 0));
	catch_signal(SIGUSR1, 0);

	play(plain, "plain");
	for (size_t i = 0; i < nr_allowed_calls; i++) {
		if (!used[allowed_calls[i].nr])
			FAIL("the scenario leaves out %s", allowed_calls[i].name);
	}
	play(call_by_name, "by-name");
	play(call_by_number, "by-number");
}
