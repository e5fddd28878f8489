/* SPDX-License-Identifier: MIT */
/*
 * The protocol of anycalld, and its client. A connection to the service's stream socket carries
 * one request and one reply, each written whole and with at most one descriptor.
 *
 * This is linked into users' programs, so it needs only libc and never allocates. It leaves
 * errno alone, and makes only these calls: socket, setsockopt, connect, sendmsg, recvmsg, close.
 */
#ifndef ANYCALL_LIB_SERVICE_H
#define ANYCALL_LIB_SERVICE_H

#include <anycall/image.h>

#define ANYCALL_SOCKET_DEFAULT "/run/anycall/socket"
#define ANYCALL_SOCKET_VARIABLE "ANYCALL_SOCKET"

/* Also covers the layout of the bypass page. Both messages start with it in every version. */
#define ANYCALL_SERVICE_VERSION 1

enum anycall_service_op {
	ANYCALL_SERVICE_STATUS = 1,
	/* The reply carries the sender's bypass page. Asking again renews the same page. */
	ANYCALL_SERVICE_ENROL,
	/* The request carries a session of the device. */
	ANYCALL_SERVICE_ATTACH,
};

/* Fields that the operation does not use must be zero. */
struct anycall_request {
	__u32 version;
	__u32 op;
	__u32 wanted; /* ENROL: one bit for each enum bypass_class */
	__u32 generation; /* ENROL: where a new page starts counting */
	__u8 digest[ANYCALL_DIGEST_SIZE]; /* ATTACH */
};

struct anycall_reply {
	__u32 version;
	__s32 error; /* 0 or a negative errno */
	__u32 offered; /* one bit for each enum bypass_class */
	__u32 loads_programs;
	__u32 pages; /* handed out and not yet reclaimed */
};

struct anycall_exchange {
	struct anycall_request request; /* the version is filled in */
	struct anycall_reply reply;
	int send_fd; /* or -1 */
	int received_fd; /* out: -1, or after success a descriptor that the caller must close */
};

#pragma GCC visibility push(hidden)

/* Where the service listens. A set-user-ID program ignores its environment. */
const char *anycall_service_path(void);

/*
 * Waits at most @timeout_ms to connect and as long again for the reply. Returns the reply's
 * error, or: -ECONNREFUSED, no service can be reached at @path; -ETIMEDOUT; -EAGAIN, the
 * service dropped the connection; -EPROTO, it is of another version.
 */
int anycall_service_call(const char *path, struct anycall_exchange *exchange, int timeout_ms);

/*
 * Has the service attach the programs of the installed image @digest to the fresh session
 * @device. After a failure the session may hold some of them, and must be closed.
 *
 * -ECONNREFUSED: no service. -EOPNOTSUPP: it does not load programs. -ENOENT: the image is not
 * installed. anycall_service_explain() has the rest.
 */
int anycall_service_attach(int device, const unsigned char *digest);

/* The cause of @error and its remedy, as a static string with no prefix and no newline. */
const char *anycall_service_explain(int error);

#pragma GCC visibility pop

#endif /* ANYCALL_LIB_SERVICE_H */
