/* SPDX-License-Identifier: MIT */
/* Passing one descriptor over a Unix socket. */
#ifndef ANYCALL_LIB_ENCLOSE_H
#define ANYCALL_LIB_ENCLOSE_H

#include <string.h>
#include <sys/socket.h>

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* A message for sendmsg() that carries @fd, unless that is negative. */
static inline struct msghdr enclose(struct iovec *data, union one_descriptor *control, int fd)
{
	struct msghdr message = { .msg_iov = data, .msg_iovlen = 1 };

	if (fd < 0)
		return message;
	*control = (union one_descriptor){ .space = { 0 } };
	control->header.cmsg_len = CMSG_LEN(sizeof(fd));
	control->header.cmsg_level = SOL_SOCKET;
	control->header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control->header), &fd, sizeof(fd));
	message.msg_control = control;
	message.msg_controllen = sizeof(*control);
	return message;
}

/* A message for recvmsg(). Its length leaves out the padding, where a second one would fit. */
static inline struct msghdr expect_enclosure(struct iovec *data, union one_descriptor *control)
{
	*control = (union one_descriptor){ .space = { 0 } };
	return (struct msghdr){ .msg_iov = data,
				.msg_iovlen = 1,
				.msg_control = control,
				.msg_controllen = CMSG_LEN(sizeof(int)) };
}

/* The descriptor that recvmsg() has left in @control, or -1. */
static inline int enclosure(const union one_descriptor *control)
{
	int fd = -1;

	if (control->header.cmsg_level == SOL_SOCKET && control->header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, control->space + CMSG_LEN(0), sizeof(fd));
	return fd;
}

#endif /* ANYCALL_LIB_ENCLOSE_H */
