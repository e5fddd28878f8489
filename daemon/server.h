/* SPDX-License-Identifier: MIT */
#ifndef DAEMON_SERVER_H
#define DAEMON_SERVER_H

/* Exits if @path is unusable or taken. Call it before the slow work of starting. */
void server_check_path(const char *path);

/* Must precede the first thread, so that all leave these signals to the server. */
void server_block_signals(void);

/* Serves clients at @path until SIGTERM or SIGINT. */
void server_run(const char *path);

#endif /* DAEMON_SERVER_H */
