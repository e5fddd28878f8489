// SPDX-License-Identifier: MIT
/* The requests that the example server reads. */
#define main server_main
#include "../../examples/http/server.c" /* NOLINT(bugprone-suspicious-include) */
#include "harness.h"

/* Returns the pages served, negated if the connection then closes. */
static int count_replies(const char *data, size_t size, size_t piece)
{
	static struct client client;
	int replies = 0;

	memset(&client, 0, sizeof(client));
	for (size_t at = 0; at < size; at += piece) {
		size_t length = size - at < piece ? size - at : piece;

		memcpy(client.request + client.received, data + at, length);
		client.received += length;
		while (take_request(&client)) {
			replies += !strncmp(client.reply, "HTTP/1.1 200", 12);
			if (client.closing)
				return -replies;
		}
	}
	return replies;
}

/* The replies do not depend on how the requests were split into packets. */
FUZZ(http)
{
	int replies = count_replies(data, size, size);

	assert(size <= REQUEST_MAX && replies == count_replies(data, size, 3));
	return replies;
}
