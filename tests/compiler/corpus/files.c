// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>

#include "corpus.h"

static struct outcome {
	const char *call;
	long result;
	int error;
} outcomes[100];
static int count;

#define TRY(call) (errno = 0, note(#call, call))

static long note(const char *call, long result)
{
	outcomes[count++] = (struct outcome){ call, result, errno };
	return result;
}

ANYCALL void files(const char *directory, int flags, long number)
{
	const struct timespec times[2] = { { 1000, 1 }, { 2000, 2 } };
	struct iovec parts[] = { { "ab", 2 }, { "cde", 3 } };
	char buffer[512];
	struct stat st;
	int fd, at;

	TRY(chdir(directory));
	TRY(open("missing", flags));
	fd = (int)TRY(open("file", O_CREAT | O_RDWR | O_EXCL, 0640));
	if (fd < 0)
		return;
	TRY(write(fd, "hello", 5));
	TRY(pwritev(fd, parts, 2, 10));
	TRY(pread64(fd, buffer, number / 8, 1));
	TRY(lseek(fd, -1, SEEK_END));
	TRY(lseek(fd, -100, SEEK_CUR));
	TRY(futimens(fd, times));
	TRY(fstat(fd, &st) ?: st.st_size + st.st_mode + st.st_mtime);
	TRY(fcntl(fd, F_DUPFD, 20));
	TRY(fcntl(20, F_GETFL));
	TRY(ioctl(fd, FIONREAD, &at) ?: at);
	TRY(posix_fadvise(-1, 0, 0, 0));
	TRY(ftruncate(fd, 3));
	TRY(mkdir("sub", 0700));
	TRY(symlink("../file", "sub/link"));
	TRY(readlink("sub/link", buffer, sizeof(buffer)));
	TRY(lstat("sub/link", &st) ?: st.st_size);
	TRY(stat("sub/link", &st) ?: st.st_size);
	at = (int)TRY(openat(AT_FDCWD, "sub", flags | O_DIRECTORY));
	if (at < 0)
		return;
	TRY(getdents64(at, buffer, sizeof(buffer)));
	TRY(faccessat(at, "link", R_OK, AT_EACCESS));
	TRY(getxattr("file", "user.none", buffer, 1));
	TRY(rmdir("sub"));
	TRY(renameat(at, "link", AT_FDCWD, "moved"));
	TRY(syscall(SYS_close, at));
	TRY(syscall(number, 0L) == getpid());
	TRY(read(fd, NULL, 0) + write(fd, (void *)number, 1));
	TRY(unlink("moved") + unlink("file") + rmdir("sub"));
}

ANYCALL void sockets(void)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = 77 };
	struct timespec before, after;
	int pair[2], epoll;
	char buffer[8];

	TRY(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	epoll = (int)TRY(epoll_create1(0));
	TRY(epoll_ctl(epoll, EPOLL_CTL_ADD, pair[1], &event));
	TRY(recv(pair[1], buffer, sizeof(buffer), MSG_DONTWAIT));
	TRY(send(pair[0], "ping", 4, 0));
	TRY(epoll_pwait(epoll, &event, 1, -1, NULL) + event.data.u64);
	TRY(poll(&(struct pollfd){ pair[1], POLLIN, 0 }, 1, 0));
	TRY(recvfrom(pair[1], buffer, sizeof(buffer), 0, NULL, NULL) + buffer[1]);
	TRY(clock_gettime(CLOCK_MONOTONIC, &before));
	TRY(usleep(2000));
	TRY(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ 0, -1 }, NULL));
	TRY(clock_gettime(CLOCK_MONOTONIC, &after));
	TRY((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >=
	    2000000);
}

/* Wrappers whose arguments are not the system call's. */
ANYCALL void rearranged(pid_t child)
{
	char buffer[8] = "abcdefg";
	struct iovec part = { buffer, 3 };
	int fd = (int)TRY(creat("other", 0600)), ends[2], status = 0;
	struct timeval timeout = { 0, 1000 };
	struct stat st;
	fd_set set;

	if (fd < 0 || TRY(pipe(ends)))
		return;
	TRY(pwritev2(fd, &part, 1, 1L << 33, 0));
	TRY(pwritev2(fd, &part, 1, 0, RWF_APPEND));
	TRY(preadv2(ends[0], &part, 1, -1, 1 << 30));
	TRY(pwrite(fd, buffer, 2, 4));
	TRY(fchmodat(AT_FDCWD, "other", 0444, 0));
	TRY(utimensat(AT_FDCWD, "other", (struct timespec[]){ { 5, 0 }, { 6, 0 } }, 0));
	TRY(fstatat(fd, "", &st, AT_EMPTY_PATH) ?: st.st_size + st.st_mode + st.st_mtime);
	TRY(mknod("fifo", S_IFIFO | 0600, 0) ?: lstat("fifo", &st) ?: st.st_mode);
	TRY(read(eventfd(7, 0), buffer, 8) + buffer[0]);
	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	TRY(select(ends[0] + 1, &set, NULL, NULL, &timeout) + timeout.tv_usec);
	TRY(time(NULL) > 0);
	TRY((wait(&status) == child) + status);
	TRY(waitpid(-1, NULL, WNOHANG));
	TRY(unlink("other") + unlink("fifo"));
}

int main(int argc, char **argv)
{
	char directory[] = "/tmp/anycall-corpus-XXXXXX";
	pid_t child;

	(void)argv;
	umask(022);
	if (!mkdtemp(directory))
		return 1;
	files(directory, O_RDONLY * argc, SYS_getpid * argc);
	sockets();
	child = fork();
	if (child == 0)
		_exit(3);
	rearranged(child);
	for (int i = 0; i < count; i++)
		printf("%s = %ld, %d\n", outcomes[i].call, outcomes[i].result, outcomes[i].error);
	return rmdir(directory);
}
