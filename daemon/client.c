// SPDX-License-Identifier: MIT
/*
 * Closing a descriptor that a client has sent can block for as long as the client likes. So the
 * main thread only ever peeks at a request, which leaves its descriptors in the socket. A
 * request that needs one gets a thread, which counts against its user until it ends. A
 * socket that still holds some is left to closer.c.
 */
#include "client.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "closer.h"
#include "enclose.h"
#include "pages.h"
#include "programs.h"
#include "request.h"
#include "users.h"
#include "watch.h"

#define THREADS_MAX 1024
#define THREAD_STACK_SIZE (256 << 10)

struct attachment {
	struct client client;
	struct anycall_request request;
};

static const char *store;
static pthread_attr_t thread_options;
static atomic_uint threads;

void clients_start(const char *programs)
{
	store = programs;
	pthread_attr_init(&thread_options);
	pthread_attr_setdetachstate(&thread_options, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&thread_options, THREAD_STACK_SIZE);
}

/* The socket's buffer is empty, so this fails only if the client has gone. */
static void send_reply(int fd, int error, int page_fd)
{
	struct anycall_reply reply = {
		.version = ANYCALL_SERVICE_VERSION,
		.error = error,
		.offered = watch_offered(),
		.loads_programs = store != NULL,
		.pages = pages_in_use(),
	};
	struct iovec data = { &reply, sizeof(reply) };
	union one_descriptor control;
	struct msghdr message = enclose(&data, &control, page_fd);

	sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static enum progress finish(const struct client *client, int error, int page_fd)
{
	send_reply(client->fd, error, page_fd);
	hang_up(client->fd, &thread_options);
	users_give_back(client->peer.uid, CONNECTIONS);
	return FINISHED;
}

void client_drop(const struct client *client, int error)
{
	finish(client, error, -1);
}

enum progress client_admit(struct client *client, int fd)
{
	socklen_t size = sizeof(client->peer);

	client->fd = fd;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->peer, &size) ||
	    !users_take(client->peer.uid, CONNECTIONS)) {
		send_reply(fd, -EAGAIN, -1);
		hang_up(fd, &thread_options);
		return FINISHED;
	}
	return users_spend(client->peer.uid, 1) ? NEEDS_REQUEST : finish(client, -EAGAIN, -1);
}

static int receive_descriptor(int fd)
{
	struct anycall_request request;
	struct iovec data = { &request, sizeof(request) };
	union one_descriptor control;
	struct msghdr message = expect_enclosure(&data, &control);
	int received;

	if (recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return -EBADF;
	received = enclosure(&control);
	if (received >= 0 && !(message.msg_flags & MSG_CTRUNC))
		return received;
	if (received >= 0)
		close(received);
	return -EBADF;
}

static void *attach(void *argument)
{
	struct attachment *job = argument;
	int session = receive_descriptor(job->client.fd);
	int error = session;

	if (session >= 0) {
		error = programs_attach(store, session, job->request.digest);
		close(session);
	}
	send_reply(job->client.fd, error, -1);
	close(job->client.fd);
	users_give_back(job->client.peer.uid, CONNECTIONS);
	free(job);
	threads--;
	return NULL;
}

static enum progress start_attaching(const struct client *client,
				     const struct anycall_request *request)
{
	struct attachment *job;
	pthread_t thread;

	if (!store)
		return finish(client, -EOPNOTSUPP, -1);
	job = threads < THREADS_MAX ? malloc(sizeof(*job)) : NULL;
	if (!job)
		return finish(client, -EAGAIN, -1);
	*job = (struct attachment){ *client, *request };
	threads++;
	if (!pthread_create(&thread, &thread_options, attach, job))
		return FINISHED;
	threads--;
	free(job);
	return finish(client, -EAGAIN, -1);
}

static enum progress enrol(const struct client *client, const struct anycall_request *request)
{
	int page_fd = watch_enrol(&client->peer, request);

	if (page_fd == -ENOSPC)
		return NEEDS_PAGE;
	if (page_fd < 0)
		return finish(client, page_fd, -1);
	finish(client, 0, page_fd);
	close(page_fd);
	return FINISHED;
}

enum progress client_serve(const struct client *client)
{
	struct anycall_request request;
	char bytes[sizeof(request) + 1];
	struct iovec data = { bytes, sizeof(bytes) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	ssize_t size = recvmsg(client->fd, &message, MSG_PEEK | MSG_DONTWAIT);
	int error;

	if (size < 0)
		return errno == EAGAIN ? NEEDS_REQUEST : finish(client, -EINVAL, -1);
	error = request_parse(&request, bytes, size, message.msg_flags & MSG_CTRUNC);
	if (!error && request.op == ANYCALL_SERVICE_ENROL)
		return enrol(client, &request);
	if (!error && request.op == ANYCALL_SERVICE_ATTACH)
		return start_attaching(client, &request);
	return finish(client, error, -1);
}
