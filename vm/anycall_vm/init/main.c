// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init.h"

/* Worded as a complaint of the kernel's, since one may be among what was lost. */
#define OVERRUN "WARNING: part of the log was overwritten: boot with a larger log_buf_len=\n"

/* The initramfs holds them as 0.ko, 1.ko and so on, in the order of their dependencies. */
static void load_drivers(void)
{
	for (int i = 0;; i++) {
		char path[32];

		snprintf(path, sizeof(path), "/%d.ko", i);
		if (access(path, F_OK))
			return;
		if (load_module(path))
			err(1, "%s", path);
		unlink(path);
	}
}

/* A record is "PRIORITY,...;TEXT\n", and then lines of metadata. EPIPE marks an overrun. */
static void relay_log(int log)
{
	static char record[8192], lines[2 * sizeof(record)];
	size_t used = 0;
	ssize_t size;

	while ((size = read(log, record, sizeof(record) - 1)) > 0 || errno == EPIPE) {
		char *text;

		if (size <= 0) {
			port_send(MSG_LOG, OVERRUN, strlen(OVERRUN));
			continue;
		}
		record[size] = '\0';
		text = strchrnul(record, ';');
		size = (ssize_t)strcspn(text, "\n");
		memcpy(lines + used, text + 1, size);
		used += size;
		if (used >= sizeof(record)) {
			port_send(MSG_LOG, lines, used);
			used = 0;
		}
	}
	if (used)
		port_send(MSG_LOG, lines, used);
}

int main(void)
{
	const char *settle = getenv("ANYCALL_SETTLE");
	int log;

	mkdir("/dev", 0755);
	if (mount("devtmpfs", "/dev", "devtmpfs", 0, NULL))
		err(1, "/dev");
	log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (log < 0)
		err(1, "/dev/kmsg");
	load_drivers();
	port_open();
	if (settle)
		sleep(strtoul(settle, NULL, 10));
	/* What the kernel says of the emulated hardware is no fault of a command. */
	if (!getenv("ANYCALL_BOOT_LOG"))
		lseek(log, 0, SEEK_END);
	port_send(MSG_BOOTED, "", 0);

	for (;;) {
		struct message request = port_receive();

		/* Anything else was meant for a command that has ended. */
		if (request.kind == MSG_SETUP || request.kind == MSG_RUN) {
			char **words = message_strings(&request);
			int status = request.kind == MSG_RUN ? run_command(words) : setup(words);

			relay_log(log);
			port_send(MSG_EXIT, &status, sizeof(status));
			free((void *)words);
		}
		free(request.data);
	}
}
