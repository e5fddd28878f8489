/* SPDX-License-Identifier: MIT */
/* The files, descriptors and child that each batch of calls starts with, and what it leaves. */
#ifndef DIFFERENTIAL_SCENE_H
#define DIFFERENTIAL_SCENE_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum descriptor {
	FD_FILE,
	FD_OTHER_FILE,
	FD_APPENDING,
	FD_ROOT,
	FD_SUBDIRECTORY,
	FD_PIPE_OUT,
	FD_PIPE_IN,
	FD_OTHER_PIPE_OUT,
	FD_OTHER_PIPE_IN,
	FD_STREAM,
	FD_STREAM_PEER,
	FD_DATAGRAM,
	FD_DATAGRAM_PEER,
	FD_LISTENER,
	FD_CLIENT,
	FD_OTHER_CLIENT,
	FD_NEW_STREAM,
	FD_NEW_DATAGRAM,
	FD_EVENT,
	FD_TIMER,
	FD_EPOLL,
	FD_INOTIFY,
	FD_FIRST_FREE,
	FD_LIMIT = 48,
	/* No argument names these. */
	FD_PASSED = 100,
	FD_OUTPUT,
	FD_ERRORS,
};

#define USER 1000
#define FILE_SIZE_LIMIT 8192

extern volatile sig_atomic_t signals_handled;

/* Confines the process to an empty file system, and takes away its standard streams. */
void scene_enter(void);
/* Gives back standard error. */
void scene_leave(void);

void scene_set(bool as_root);
/* Removes everything, and returns a digest of the files and descriptors that there were. */
uint64_t scene_clear(void);

#endif /* DIFFERENTIAL_SCENE_H */
