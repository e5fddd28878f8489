// SPDX-License-Identifier: MIT
#include "service.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "enclose.h"
#include "raw_syscall.h"

/* The first client of an image waits for the verifier. */
#define ATTACH_TIMEOUT_MS 30000

struct connection {
	int fd;
	int timeout_ms;
	long long give_up_ms;
};

const char *anycall_service_path(void)
{
	const char *path = secure_getenv(ANYCALL_SOCKET_VARIABLE);

	return path && *path ? path : ANYCALL_SOCKET_DEFAULT;
}

/* Each signal restarts the socket's timeout, so a periodic one needs a bound of its own. */
static bool should_retry(struct connection *connection, long result)
{
	struct timespec now;
	long long now_ms;

	if (result != -EINTR)
		return false;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
	if (!connection->give_up_ms)
		connection->give_up_ms = now_ms + connection->timeout_ms;
	return now_ms < connection->give_up_ms;
}

static int translate(long error)
{
	switch (error) {
	case -EINTR:
	case -EAGAIN:
		return -ETIMEDOUT;
	case -EPIPE:
	case -ECONNRESET:
		return -EAGAIN;
	case -EBADF:
	case -EMFILE:
	case -ENFILE:
	case -ENOBUFS:
	case -ENOMEM:
	case -ETOOMANYREFS:
		return error;
	default:
		return -ECONNREFUSED;
	}
}

static int connect_to(struct connection *connection, const char *path)
{
	struct timeval timeout = { connection->timeout_ms / 1000,
				   connection->timeout_ms % 1000 * 1000 };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = connection->fd;
	long result;

	for (size_t i = 0; path[i]; i++) {
		if (i == sizeof(address.sun_path) - 1)
			return -ECONNREFUSED;
		address.sun_path[i] = path[i];
	}
	result =
		raw_syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (!result)
		result = raw_syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &timeout,
				     sizeof(timeout));
	if (result)
		return translate(result);
	do
		result = raw_syscall(SYS_connect, fd, &address, sizeof(address));
	while (should_retry(connection, result));
	return result ? translate(result) : 0;
}

static int send_request(struct connection *connection, struct anycall_exchange *exchange)
{
	struct iovec data = { &exchange->request, sizeof(exchange->request) };
	union one_descriptor control;
	struct msghdr message = enclose(&data, &control, exchange->send_fd);
	long result;

	exchange->request.version = ANYCALL_SERVICE_VERSION;
	result = raw_syscall(SYS_sendmsg, connection->fd, &message, MSG_NOSIGNAL);
	return result < 0 ? translate(result) : 0;
}

static int receive_reply(struct connection *connection, struct anycall_exchange *exchange)
{
	struct anycall_reply *reply = &exchange->reply;
	struct iovec data = { reply, sizeof(*reply) };
	union one_descriptor control;
	struct msghdr message = expect_enclosure(&data, &control);
	long size;

	do
		size = raw_syscall(SYS_recvmsg, connection->fd, &message, MSG_CMSG_CLOEXEC);
	while (should_retry(connection, size));
	if (size <= 0)
		return size ? translate(size) : -EAGAIN;
	exchange->received_fd = enclosure(&control);
	if (size != sizeof(*reply) || reply->version != ANYCALL_SERVICE_VERSION || reply->error > 0)
		return -EPROTO;
	return message.msg_flags & MSG_CTRUNC ? -EMFILE : reply->error;
}

int anycall_service_call(const char *path, struct anycall_exchange *exchange, int timeout_ms)
{
	struct connection connection = { .timeout_ms = timeout_ms };
	int error;

	exchange->received_fd = -1;
	connection.fd = raw_syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection.fd < 0)
		return translate(connection.fd);
	error = connect_to(&connection, path);
	if (!error)
		error = send_request(&connection, exchange);
	if (!error)
		error = receive_reply(&connection, exchange);
	raw_syscall(SYS_close, connection.fd);
	if (error && exchange->received_fd >= 0) {
		raw_syscall(SYS_close, exchange->received_fd);
		exchange->received_fd = -1;
	}
	return error;
}

int anycall_service_attach(int device, const unsigned char *digest)
{
	struct anycall_exchange exchange = { .request.op = ANYCALL_SERVICE_ATTACH,
					     .send_fd = device };

	if (device < 0)
		return -EBADF;
	memcpy(exchange.request.digest, digest, ANYCALL_DIGEST_SIZE);
	return anycall_service_call(anycall_service_path(), &exchange, ATTACH_TIMEOUT_MS);
}

const char *anycall_service_explain(int error)
{
	switch (error) {
	case -ECONNREFUSED:
		return "anycalld is not running: as root, run \"systemctl start anycalld\"";
	case -EOPNOTSUPP:
		return "anycalld does not load programs: root can start it with --load-programs";
	case -ENOENT:
		return "this build of the program is not installed in anycalld: as root, run \"anycalld install PROGRAM\"";
	case -EPERM:
		return "anycalld refuses the installed program, because others could have changed it: its log names the file";
	case -ENOEXEC:
		return "anycalld could not load the installed program: its log has the cause";
	case -EAGAIN:
		return "anycalld is at its limit for this user: try again, or have root raise the limit";
	case -ETIMEDOUT:
		return "anycalld does not answer: as root, run \"systemctl restart anycalld\"";
	case -EPROTO:
		return "anycalld is of another version: restart it, or rebuild this program";
	case -EBADF:
	case -EBUSY:
		return "anycalld was not given a fresh session: open /dev/anycall again";
	default:
		return "anycalld could not be asked, for lack of memory or descriptors: free some";
	}
}
