// SPDX-License-Identifier: MIT
/*
 * An HTTP server whose whole event loop is one ANYCALL. It enters the kernel once, and comes back
 * when it is told to stop. It listens on loopback only, and answers every GET with the same page.
 */
#include <anycall.h>
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENTS_MAX 500
#define REQUEST_MAX 8192
#define EVENTS_MAX 64

#define PAGE "Content-Type: text/plain\r\nContent-Length: 14\r\n\r\nHello, world!\n"
#define REFUSAL(status) "HTTP/1.1 " status "\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

struct client {
	struct client *next_free;
	int fd;
	uint32_t awaited; /* EPOLLIN or EPOLLOUT */
	bool closing; /* once the reply is sent */
	const char *reply;
	size_t unsent, received;
	char request[REQUEST_MAX];
};

struct server {
	int epoll, listener, signals;
	struct client *free;
	struct client clients[CLIENTS_MAX];
};

static int watch(const struct server *server, int how, int fd, uint32_t events, void *tag)
{
	struct epoll_event event = { .events = events, .data.ptr = tag };

	return epoll_ctl(server->epoll, how, fd, &event);
}

static void drop(struct server *server, struct client *client)
{
	close(client->fd);
	client->next_free = server->free;
	server->free = client;
}

static void admit(struct server *server)
{
	int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK);
	struct client *client = server->free;

	if (fd < 0)
		return;
	if (!client || watch(server, EPOLL_CTL_ADD, fd, EPOLLIN, client)) {
		close(fd);
		return;
	}
	server->free = client->next_free;
	client->fd = fd;
	client->awaited = EPOLLIN;
	client->closing = false;
	client->unsent = client->received = 0;
}

static void reply(struct client *client, const char *text, bool closing)
{
	client->reply = text;
	client->unsent = strlen(text);
	client->closing = closing;
}

/* Chooses the reply to the first request in the buffer. False if that is not complete yet. */
static bool take_request(struct client *client)
{
	char *start = client->request, *end = start + client->received, *line = start, *newline;
	bool closing = false;

	while ((newline = memchr(line, '\n', end - line)) && newline - line > 1) {
		closing |= newline - line > 9 && memcmp(newline - 9, "HTTP/1.0", 8) == 0;
		closing |= newline - line == 18 && memcmp(line, "Connection: close", 17) == 0;
		line = newline + 1;
	}
	if (!newline && client->received < REQUEST_MAX)
		return false;

	if (!newline) {
		reply(client, REFUSAL("431 Request Header Fields Too Large"), true);
	} else if (memcmp(start, "GET ", 4) != 0) {
		reply(client, REFUSAL("501 Not Implemented"), true);
	} else {
		reply(client, "HTTP/1.1 200 OK\r\n" PAGE, closing);
		client->received = end - (newline + 1);
		memmove(start, newline + 1, client->received);
	}
	return true;
}

/* Returns the event to wait for, or 0 if the connection is over. */
static uint32_t converse(struct client *client, unsigned long *replies)
{
	ssize_t size;

	if (!client->unsent) {
		size = recv(client->fd, client->request + client->received,
			    REQUEST_MAX - client->received, 0);
		if (size <= 0)
			return size < 0 && errno == EAGAIN ? EPOLLIN : 0;
		client->received += size;
	}
	while (client->unsent || take_request(client)) {
		size = send(client->fd, client->reply, client->unsent, MSG_NOSIGNAL);
		if (size < 0)
			return errno == EAGAIN ? EPOLLOUT : 0;
		client->reply += size;
		client->unsent -= size;
		*replies += !client->unsent;
		if (!client->unsent && client->closing)
			return 0;
	}
	return EPOLLIN;
}

/* Returns the number of replies when a signal arrives, or -1 with errno set. */
ANYCALL static long serve(struct server *server)
{
	struct epoll_event events[EVENTS_MAX];
	unsigned long replies = 0;

	for (;;) {
		int count = epoll_wait(server->epoll, events, EVENTS_MAX, -1);

		if (count < 0 && errno != EINTR)
			return -1;
		for (int i = 0; i < count; i++) {
			struct client *client = events[i].data.ptr;
			uint32_t next;

			if (events[i].data.ptr == &server->signals)
				return (long)replies;
			if (events[i].data.ptr == &server->listener) {
				admit(server);
				continue;
			}
			next = converse(client, &replies);
			if (!next || (next != client->awaited &&
				      watch(server, EPOLL_CTL_MOD, client->fd, next, client)))
				drop(server, client);
			client->awaited = next;
		}
	}
}

/* Returns the port, which the kernel picks if @port is 0. */
static int start(struct server *server, uint16_t port)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);
	sigset_t stop;

	server->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (server->listener < 0 ||
	    setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(server->listener, (struct sockaddr *)&address, size) ||
	    listen(server->listener, SOMAXCONN) ||
	    getsockname(server->listener, (struct sockaddr *)&address, &size))
		err(1, "cannot listen on port %d", port);

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	server->signals = signalfd(-1, &stop, 0);
	server->epoll = epoll_create1(0);
	if (watch(server, EPOLL_CTL_ADD, server->listener, EPOLLIN, &server->listener) ||
	    watch(server, EPOLL_CTL_ADD, server->signals, EPOLLIN, &server->signals))
		err(1, "cannot set up epoll");

	server->free = NULL;
	for (int i = 0; i < CLIENTS_MAX; i++) {
		server->clients[i].next_free = server->free;
		server->free = &server->clients[i];
	}
	return ntohs(address.sin_port);
}

int main(int argc, char **argv)
{
	char *end = NULL;
	long port = argc == 2 ? strtol(argv[1], &end, 10) : -1, replies;
	struct server *server;

	if (port < 0 || port > UINT16_MAX || end == argv[1] || *end)
		errx(2, "give one port from 1 to 65535, or 0 for any free one");
	/* The kernel engine reaches this memory directly. */
	server = anycall_malloc(sizeof(*server));
	if (!server)
		err(1, "cannot allocate the clients' buffers");
	printf("http://127.0.0.1:%d/\n", start(server, (uint16_t)port));
	fflush(stdout);

	replies = serve(server);
	if (replies < 0)
		err(1, "cannot wait for events");
	printf("%ld replies\n", replies);
	anycall_free(server);
	return 0;
}
