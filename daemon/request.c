// SPDX-License-Identifier: MIT
#include "request.h"

#include <errno.h>
#include <string.h>

#include "page.h"

int request_parse(struct anycall_request *request, const void *bytes, size_t size, bool has_fd)
{
	struct anycall_request sent;

	if (size < sizeof(sent.version))
		return -EINVAL;
	memcpy(&sent.version, bytes, sizeof(sent.version));
	if (sent.version != ANYCALL_SERVICE_VERSION)
		return -EPROTO;
	if (size != sizeof(sent))
		return -EINVAL;
	memcpy(&sent, bytes, sizeof(sent));

	/* Keep what the operation uses. If that is not all, there was something else. */
	*request = (struct anycall_request){ .version = sent.version, .op = sent.op };
	switch (sent.op) {
	case ANYCALL_SERVICE_STATUS:
		break;
	case ANYCALL_SERVICE_ENROL:
		request->wanted = sent.wanted & BYPASS_ALL;
		request->generation = sent.generation;
		break;
	case ANYCALL_SERVICE_ATTACH:
		memcpy(request->digest, sent.digest, sizeof(sent.digest));
		break;
	default:
		return -EINVAL;
	}
	if (has_fd != (sent.op == ANYCALL_SERVICE_ATTACH))
		return -EINVAL;
	return memcmp(request, &sent, sizeof(sent)) == 0 ? 0 : -EINVAL;
}
