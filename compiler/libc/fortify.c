// SPDX-License-Identifier: MIT
/* The functions that _FORTIFY_SOURCE calls in place of the plain ones. */
#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libc.h"

_Noreturn void __chk_fail(void);
int __openat_2(int directory, const char *path, int flags);

static size_t within(size_t size, size_t room)
{
	if (size > room)
		__chk_fail();
	return size;
}

void *LIBC(memcpy_chk)(void *to, const void *from, size_t size, size_t room)
{
	return LIBC(memcpy)(to, from, within(size, room));
}

void *LIBC(memmove_chk)(void *to, const void *from, size_t size, size_t room)
{
	return LIBC(memmove)(to, from, within(size, room));
}

void *LIBC(mempcpy_chk)(void *to, const void *from, size_t size, size_t room)
{
	return (char *)LIBC(memcpy_chk)(to, from, size, room) + size;
}

void *LIBC(memset_chk)(void *to, int byte, size_t size, size_t room)
{
	return LIBC(memset)(to, byte, within(size, room));
}

char *LIBC(stpcpy_chk)(char *to, const char *from, size_t room)
{
	return (char *)LIBC(mempcpy_chk)(to, from, LIBC(strlen)(from) + 1, room) - 1;
}

char *LIBC(strcpy_chk)(char *to, const char *from, size_t room)
{
	LIBC(stpcpy_chk)(to, from, room);
	return to;
}

char *LIBC(strcat_chk)(char *to, const char *from, size_t room)
{
	size_t used = within(LIBC(strlen)(to), room);

	LIBC(stpcpy_chk)(to + used, from, room - used);
	return to;
}

char *LIBC(strncpy_chk)(char *to, const char *from, size_t size, size_t room)
{
	return LIBC(strncpy)(to, from, within(size, room));
}

ssize_t LIBC(read_chk)(int fd, void *buffer, size_t size, size_t room)
{
	return read(fd, buffer, within(size, room));
}

ssize_t LIBC(pread_chk)(int fd, void *buffer, size_t size, off_t offset, size_t room)
{
	return pread(fd, buffer, within(size, room), offset);
}

ssize_t LIBC(pread64_chk)(int fd, void *buffer, size_t size, off_t offset, size_t room)
{
	return LIBC(pread_chk)(fd, buffer, size, offset, room);
}

ssize_t LIBC(readlink_chk)(const char *path, char *buffer, size_t size, size_t room)
{
	return readlink(path, buffer, within(size, room));
}

ssize_t LIBC(readlinkat_chk)(int fd, const char *path, char *buffer, size_t size, size_t room)
{
	return readlinkat(fd, path, buffer, within(size, room));
}

ssize_t LIBC(recv_chk)(int fd, void *buffer, size_t size, size_t room, int flags)
{
	return recv(fd, buffer, within(size, room), flags);
}

ssize_t LIBC(recvfrom_chk)(int fd, void *buffer, size_t size, size_t room, int flags,
			   struct sockaddr *peer, socklen_t *peer_size)
{
	return recvfrom(fd, buffer, within(size, room), flags, peer, peer_size);
}

int LIBC(poll_chk)(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	return poll(fds, within(count, room / sizeof(*fds)), timeout);
}

long LIBC(fdelt_chk)(long fd)
{
	return (long)(within(fd, FD_SETSIZE - 1) / NFDBITS);
}

int LIBC(openat_2)(int directory, const char *path, int flags)
{
	/* These need a mode. libc says so, and aborts. */
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		return __openat_2(directory, path, flags);
	return openat(directory, path, flags);
}

int LIBC(openat64_2)(int directory, const char *path, int flags)
{
	return LIBC(openat_2)(directory, path, flags);
}

int LIBC(open_2)(const char *path, int flags)
{
	return LIBC(openat_2)(AT_FDCWD, path, flags);
}

int LIBC(open64_2)(const char *path, int flags)
{
	return LIBC(open_2)(path, flags);
}
