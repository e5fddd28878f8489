// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "init.h"

/* The driver allocates a contiguous buffer for each write, of at most this size. */
#define WRITE_MAX 32768

int port;

/* The port appears, and then connects, some time after its driver has loaded. */
void port_open(void)
{
	glob_t found;

	while (glob("/dev/vport*p1", 0, NULL, &found))
		usleep(10000);
	port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "%s", found.gl_pathv[0]);
	globfree(&found);
}

static void write_all(const char *data, size_t size)
{
	while (size) {
		ssize_t done = write(port, data, size);

		if (done < 0)
			err(1, "write to the host");
		data += done;
		size -= done;
	}
}

void port_send(enum kind kind, const void *data, size_t size)
{
	static char buffer[WRITE_MAX];
	uint32_t header[] = { kind, size };
	size_t room = sizeof(buffer) - sizeof(header);
	size_t first = size < room ? size : room;

	memcpy(buffer, header, sizeof(header));
	memcpy(buffer + sizeof(header), data, first);
	write_all(buffer, sizeof(header) + first);
	write_all((const char *)data + first, size - first);
}

static void read_all(char *data, size_t size)
{
	while (size) {
		ssize_t done = read(port, data, size);

		if (done < 0)
			err(1, "read from the host");
		/* The host is disconnected for a moment when a snapshot is restored. */
		if (!done)
			usleep(1000);
		data += done;
		size -= done;
	}
}

struct message port_receive(void)
{
	uint32_t header[2];
	char *data;

	read_all((char *)header, sizeof(header));
	data = calloc(header[1] + 1UL, 1);
	if (!data)
		err(1, "message from the host");
	read_all(data, header[1]);
	return (struct message){ .kind = header[0], .size = header[1], .data = data };
}

char **message_strings(const struct message *message)
{
	size_t count = 0;
	char **strings;

	for (size_t at = 0; at < message->size; at += strlen(message->data + at) + 1)
		count++;
	strings = (char **)calloc(count + 1, sizeof(*strings));
	if (!strings)
		err(1, "message from the host");
	for (size_t i = 0, at = 0; i < count; at += strlen(strings[i++]) + 1)
		strings[i] = message->data + at;
	return strings;
}
