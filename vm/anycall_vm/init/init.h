/* SPDX-License-Identifier: MIT */
/*
 * The guest's first process. It obeys the host, one request at a time, over a virtio port.
 *
 *   main.c     boots up to the point where the host takes its snapshot
 *   port.c     messages
 *   setup.c    the steps that ../rootfs.py asks for
 *   command.c  runs a command and relays its streams
 */
#ifndef INIT_H
#define INIT_H

#include <stddef.h>
#include <stdint.h>

/* A message is two 32-bit words, its kind and its size, and then that many bytes. */
enum kind {
	/* From the host. Lists are strings, each with its NUL. */
	MSG_SETUP = 'S', /* a list of steps, each a name and its arguments */
	MSG_RUN = 'R', /* a list: directory, argc, arguments, environment */
	MSG_INPUT = 'I', /* answers MSG_WANT_INPUT; empty at the end of input */
	MSG_KILL = 'K',
	/* From the guest. */
	MSG_BOOTED = 'B',
	MSG_WANT_INPUT = 'W',
	MSG_STDOUT = '1',
	MSG_STDERR = '2',
	MSG_LOG = 'L', /* a line of the kernel's log */
	MSG_EXIT = 'X', /* a wait status; ends the answer to MSG_SETUP or MSG_RUN */
};

struct message {
	uint32_t kind;
	uint32_t size;
	char *data; /* the receiver frees it */
};

extern int port;

void port_open(void);
void port_send(enum kind kind, const void *data, size_t size);
struct message port_receive(void);
/* Returns a NULL-terminated array, to be freed, of pointers into the message. */
char **message_strings(const struct message *message);

int load_module(const char *path);

/* Each returns a wait status. */
int setup(char **words);
int run_command(char **words);

#endif /* INIT_H */
