/* SPDX-License-Identifier: MIT */
/*
 * Draws arguments, of which about one in sixteen is bad. None makes a call wait, or gives it
 * an outcome that depends on the time or on another process.
 */
#ifndef DIFFERENTIAL_ARGUMENTS_H
#define DIFFERENTIAL_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
enum kind {
	END,
	/* Descriptors, by what they were when the scene was set */
	ANY, AT, DIRECTORY, EPOLL, INOTIFY, LISTENER, PIPE_IN, PIPE_OUT, READER, REGULAR, SOCKET,
	TIMER, UNCONNECTED, VICTIM, WRITER,
	/* Numbers */
	ADDRESS_SIZE, AT_FLAGS, CHILD, CLOCK, CLOEXEC, COUNT, FAMILY, FCNTL, FCNTL_ARGUMENT, FLOCK,
	IOCTL, ITEMS, LEVEL, MASK_SIZE, MESSAGES, MESSAGE_FLAGS, MODE, NODE, NONBLOCK, NO_WAIT,
	OFFSET, OPEN_FLAGS, OPEN_HOW_SIZE, OWNER, PROCESS, RANDOM_SIZE, RANGE_END, RANGE_FLAGS,
	RW_FLAGS, SET_SIZE, SIGNAL, SIZE, SMALL, SOCKET_OPTION, SOCKET_TYPE, STATX_FIELDS, UMASK,
	WAIT_FLAGS, WATCH_EVENTS, ZERO,
	FIRST_POINTER,
	/* Memory that the call reads, and may update */
	ADDRESS, ATTRIBUTE, DATA, DIRECTORY_PATH, EPOLL_EVENT, FAR_FUTURE, FILE_TIMES, INCOMING,
	LENGTH, LINK_PATH, MASK_AND_SIZE, NEW_ADDRESS, NEW_PATH, NO_TIME, OPEN_HOW, OUTGOING, PATH,
	POLL_SET, POSITION, SET, SIGNAL_MASK, VECTOR,
	/* Memory that it fills. A READING is of a clock, a counter or the random generator. */
	READING, SPACE, STAT, STATFS, STATX, SYSTEM_NAME,

	KIND_MASK = 0xff,
	OPTIONAL = 0x100, /* mostly NULL */
	NEVER_NULL = 0x200, /* NULL would mean to wait for ever */
	TOUCHED = 0x400, /* libc's function follows this pointer itself */
};
/* clang-format on */

void arguments_init(uint64_t seed);
/* Takes back all the memory that arguments point to. */
void arguments_reset(void);

/* A number below @limit. */
uint64_t below(uint64_t limit);
/* @previous is the argument before this one. */
long draw(int kind, long previous, bool for_libc);

/* Each piece of memory that draw() hands out has a number, counted from the last reset. */
unsigned int next_piece(void);
/*
 * A digest of the pieces from @first up to @end. Of a word that differs from run to run, such
 * as a time or an address, only whether it was written counts.
 */
uint64_t digest_pieces(unsigned int first, unsigned int end);
/* Flips one bit that the digest of these pieces covers, if there is one. */
void spoil_piece(unsigned int first, unsigned int end);

static inline uint64_t mix(uint64_t digest, uint64_t word)
{
	digest = (digest ^ word) * 0x9e3779b97f4a7c15;
	return digest ^ digest >> 29;
}

#endif /* DIFFERENTIAL_ARGUMENTS_H */
