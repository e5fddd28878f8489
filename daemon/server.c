// SPDX-License-Identifier: MIT
/* The socket, and the connections that are waiting for something. Nothing here blocks. */
#include "server.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client.h"
#include "log.h"
#include "pages.h"
#include "programs.h"
#include "watch.h"

#define WAITING_MAX 4096
#define STALL_MS 3000
#define TICK_MS 1000
#define ACCEPTS_PER_ROUND 32

struct waiter {
	struct client client;
	enum progress needs; /* it is in the epoll set while this is NEEDS_REQUEST */
	int64_t deadline_ms;
	TAILQ_ENTRY(waiter) link;
};

/* Oldest first, which is also the order of their deadlines. */
static TAILQ_HEAD(, waiter) waiters = TAILQ_HEAD_INITIALIZER(waiters);
static unsigned int waiting, waiting_max;

/* An event carries the address of one of these, or of a waiter. */
static int listener, signals, refills;
static int epoll_fd;

static struct sockaddr_un address_of(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	return address;
}

void server_check_path(const char *path)
{
	struct anycall_exchange probe = { .request.op = ANYCALL_SERVICE_STATUS, .send_fd = -1 };
	struct sockaddr_un address = address_of(path);
	struct stat status;

	if (!*path || strcmp(address.sun_path, path) != 0)
		die(1, "\"%s\" cannot name a socket: choose a path of 1 to %zu bytes", path,
		    sizeof(address.sun_path) - 1);
	if (lstat(path, &status))
		return;
	if (!S_ISSOCK(status.st_mode))
		die(1, "%s exists and is not a socket: remove it, or use --socket", path);
	if (anycall_service_call(path, &probe, TICK_MS) != -ECONNREFUSED)
		die(1, "a service already listens on %s: stop it, or use --socket", path);
}

static void listen_on(const char *path)
{
	struct sockaddr_un address = address_of(path), directory = address;
	mode_t mask;

	server_check_path(path);
	unlink(path);
	if (mkdir(dirname(directory.sun_path), 0755) && errno != EEXIST)
		die(1, "cannot create the directory of %s: %s", path, strerror(errno));
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mask = umask(0111);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, SOMAXCONN))
		die(1, "cannot listen on %s: %s", path, strerror(errno));
	umask(mask);
}

/* The readiness protocol of sd_notify(3). */
static void notify_manager(void)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = address_of(path ?: "");
	socklen_t size = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
	int fd = path ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

	if (fd < 0)
		return;
	if (address.sun_path[0] == '@')
		address.sun_path[0] = '\0';
	sendto(fd, "READY=1", strlen("READY=1"), 0, (struct sockaddr *)&address, size);
	close(fd);
}

static sigset_t handled_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	return set;
}

void server_block_signals(void)
{
	sigset_t set = handled_signals();

	sigprocmask(SIG_SETMASK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static int poll_for(int fd, void *tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = tag };

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static void forget(struct waiter *waiter)
{
	TAILQ_REMOVE(&waiters, waiter, link);
	waiting--;
	free(waiter);
}

/* Closing would not do: epoll forgets a socket only with its last reference. */
static void stop_polling(struct waiter *waiter)
{
	if (waiter->needs == NEEDS_REQUEST)
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, waiter->client.fd, NULL);
}

static void drop(struct waiter *waiter, int error)
{
	stop_polling(waiter);
	client_drop(&waiter->client, error);
	forget(waiter);
}

static void resume(struct waiter *waiter)
{
	stop_polling(waiter);
	waiter->needs = client_serve(&waiter->client);
	/* It woke us without a request, which out-of-band data could do again and again. */
	if (waiter->needs == NEEDS_REQUEST)
		drop(waiter, -EINVAL);
	else if (waiter->needs == FINISHED)
		forget(waiter);
}

static void park(const struct client *client, enum progress needs)
{
	struct waiter *waiter = malloc(sizeof(*waiter));

	if (!waiter) {
		client_drop(client, -ENOMEM);
		return;
	}
	*waiter = (struct waiter){ *client, needs, .deadline_ms = now_ms() + STALL_MS };
	TAILQ_INSERT_TAIL(&waiters, waiter, link);
	waiting++;
	if (needs == NEEDS_REQUEST && poll_for(client->fd, waiter))
		drop(waiter, -ENOMEM);
	/* Honest clients wait for microseconds, so the oldest is the one to go. */
	else if (waiting > waiting_max)
		drop(TAILQ_FIRST(&waiters), -EAGAIN);
}

static void accept_clients(void)
{
	for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		struct client client;
		enum progress needs;

		if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
			say_sparingly("cannot accept a client: %s", strerror(errno));
			usleep(10000);
		}
		if (fd < 0)
			return;
		if (client_admit(&client, fd) == FINISHED)
			continue;
		needs = client_serve(&client);
		if (needs != FINISHED)
			park(&client, needs);
	}
}

static void hand_out_pages(void)
{
	struct waiter *waiter, *next;
	eventfd_t unused;

	eventfd_read(refills, &unused);
	for (waiter = TAILQ_FIRST(&waiters); waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		if (waiter->needs == NEEDS_PAGE)
			resume(waiter);
	}
}

static void drop_stalled(void)
{
	struct waiter *waiter, *next;
	int64_t now = now_ms();

	for (waiter = TAILQ_FIRST(&waiters); waiter && waiter->deadline_ms <= now; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		drop(waiter, -ETIMEDOUT);
	}
}

static bool told_to_stop(void)
{
	struct signalfd_siginfo received;

	if (read(signals, &received, sizeof(received)) != sizeof(received))
		return false;
	if (received.ssi_signo != SIGHUP)
		return true;
	programs_forget();
	say("unloaded all programs");
	return false;
}

/* The other half is for pages, loaded programs and the threads that attach them. */
static unsigned int descriptors_for_waiters(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_max / 2 < WAITING_MAX ? files.rlim_max / 2 : WAITING_MAX;
}

void server_run(const char *path)
{
	sigset_t set = handled_signals();

	waiting_max = descriptors_for_waiters();
	listen_on(path);
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	refills = pages_refill_event();
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (poll_for(listener, &listener) || poll_for(signals, &signals) ||
	    (refills >= 0 && poll_for(refills, &refills)))
		die(1, "cannot wait for clients: %s", strerror(errno));
	say("listening on %s", path);
	notify_manager();

	/* One event at a time, because handling it may free the waiter that another names. */
	for (;;) {
		int timeout = watch_tidy() || waiting ? TICK_MS : -1;
		struct epoll_event event;

		if (epoll_wait(epoll_fd, &event, 1, timeout) != 1)
			event.data.ptr = NULL;
		if (event.data.ptr == &listener)
			accept_clients();
		else if (event.data.ptr == &refills)
			hand_out_pages();
		else if (event.data.ptr == &signals && told_to_stop())
			break;
		else if (event.data.ptr && event.data.ptr != &signals)
			resume(event.data.ptr);
		drop_stalled();
	}
	unlink(path);
}
