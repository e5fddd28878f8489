/* SPDX-License-Identifier: MIT */
#ifndef DAEMON_REQUEST_H
#define DAEMON_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

#include "service.h"

/*
 * Accepts the @size bytes that a client sent, with descriptors or without, only if they are
 * exactly one request. -EPROTO: of another version. -EINVAL: anything else.
 */
int request_parse(struct anycall_request *request, const void *bytes, size_t size, bool has_fd);

#endif /* DAEMON_REQUEST_H */
