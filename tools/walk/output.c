// SPDX-License-Identifier: MIT
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "quote.h"

#define TICK_MS 100
#define PROGRESS_DELAY_MS 500
#define ERASE_LINE "\r\033[K"

static struct {
	const char *program;
	int failure_status;
	bool terminal, wants_progress;
	atomic_bool shows_progress;
	int64_t start_ms, tick_ms;
	struct text scratch;
	size_t used;
	char buffer[64 * 1024];
} out;

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void output_init(const char *program, int failure_status)
{
	const char *term = getenv("TERM");

	setlocale(LC_ALL, "");
	out.program = program;
	out.failure_status = failure_status;
	out.terminal = isatty(STDOUT_FILENO);
	out.wants_progress = isatty(STDERR_FILENO) && !(term && !strcmp(term, "dumb"));
	out.start_ms = out.tick_ms = now_ms();
}

bool should_retry(int fd, bool writing)
{
	struct pollfd ready = { .fd = fd, .events = writing ? POLLOUT : POLLIN };

	if (errno == EAGAIN)
		return poll(&ready, 1, -1) >= 0 || errno == EINTR;
	return errno == EINTR;
}

static void erase_progress(void)
{
	if (atomic_exchange(&out.shows_progress, false))
		fputs(ERASE_LINE, stderr);
}

static void vcomplain(const char *format, va_list arguments)
{
	char message[8192];

	vsnprintf(message, sizeof(message), format, arguments);
	erase_progress();
	fprintf(stderr, "%s: %s\n", out.program, message);
}

void complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vcomplain(format, arguments);
	va_end(arguments);
}

void complain_about(const char *action, const char *path, int error)
{
	complain("%s %s: %s", action, quoted(path), strerror(error));
}

/* Other threads may be at work, so no exit handler may run. */
void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vcomplain(format, arguments);
	va_end(arguments);
	_exit(out.failure_status);
}

void die_with_hint(void)
{
	fprintf(stderr, "Try '%s --help' for more information.\n", out.program);
	_exit(out.failure_status);
}

/* A reader that has seen enough is no fault, even where SIGPIPE is ignored. */
static _Noreturn void lose_reader(void)
{
	erase_progress();
	raise(SIGPIPE);
	_exit(128 + SIGPIPE);
}

void output_flush(void)
{
	if (out.used)
		erase_progress();
	for (size_t done = 0; done < out.used;) {
		ssize_t size = write(STDOUT_FILENO, out.buffer + done, out.used - done);

		if (size >= 0)
			done += size;
		else if (errno == EPIPE)
			lose_reader();
		else if (!should_retry(STDOUT_FILENO, true))
			die("write error: %s", strerror(errno));
	}
	out.used = 0;
}

void output_close(void)
{
	erase_progress();
	output_flush();
	free(out.scratch.data);
	/* NFS may report a full disk only now. */
	if (close(STDOUT_FILENO) && errno != EBADF)
		die("write error: %s", strerror(errno));
}

void output_bytes(const char *bytes, size_t size)
{
	while (size) {
		size_t room = sizeof(out.buffer) - out.used, piece = size < room ? size : room;

		memcpy(out.buffer + out.used, bytes, piece);
		out.used += piece;
		bytes += piece;
		size -= piece;
		if (piece == room)
			output_flush();
	}
}

void output_string(const char *string)
{
	output_bytes(string, strlen(string));
}

void output_and_exit(const char *text)
{
	output_string(text);
	output_close();
	_exit(EXIT_SUCCESS);
}

void output_name(const char *name)
{
	if (out.terminal) {
		out.scratch.length = 0;
		quote_terminal(&out.scratch, name);
		name = out.scratch.data;
	}
	output_string(name);
}

void output_json_bytes(const char *key, const char *name)
{
	out.scratch.length = 0;
	quote_json(&out.scratch, key, name);
	output_string(out.scratch.data);
}

bool output_tick(void)
{
	struct pollfd reader = { .fd = STDOUT_FILENO };
	int64_t now = now_ms();

	if (now - out.tick_ms < TICK_MS)
		return false;
	out.tick_ms = now;
	output_flush();
	if (poll(&reader, 1, 0) > 0 && (reader.revents & POLLERR))
		lose_reader();
	return out.wants_progress && now - out.start_ms >= PROGRESS_DELAY_MS;
}

/* A background job must not draw over the shell's prompt. */
static bool in_foreground(void)
{
	pid_t group = tcgetpgrp(STDERR_FILENO);

	return group < 0 || group == getpgrp();
}

void output_progress(const char *summary, const char *path)
{
	struct winsize window = { 0 };
	int columns = 80;

	if (!in_foreground())
		return;
	if (!ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col)
		columns = window.ws_col;
	out.scratch.length = 0;
	text_printf(&out.scratch, "%s  ", summary);
	quote_terminal(&out.scratch, path);
	/* No character is wider than its bytes, so this fits. Cut between characters. */
	if (out.scratch.length >= (size_t)columns) {
		size_t length = columns - 1;

		while (length && (out.scratch.data[length] & 0xc0) == 0x80)
			length--;
		text_cut(&out.scratch, length);
	}
	/* The cursor goes back, so that what another program prints starts in the first column. */
	fprintf(stderr, ERASE_LINE "%s\r", out.scratch.data);
	out.shows_progress = true;
}
