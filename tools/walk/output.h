/* SPDX-License-Identifier: MIT */
/*
 * Standard output, messages and the progress line. The output_*() functions are for one thread
 * at a time; any thread may complain or die.
 */
#ifndef WALK_OUTPUT_H
#define WALK_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "util.h"

/* failure_status is the exit status of die(), and of a failed write. */
void output_init(const char *program, int failure_status);

void output_bytes(const char *bytes, size_t size);
void output_string(const char *string);
/* Exact for a pipe or a file, escaped for a terminal. */
void output_name(const char *name);
void output_json_bytes(const char *key, const char *name);
void output_flush(void);
/* Flushes, and dies if any output was lost. */
void output_close(void);
/* For --help and --version. */
_Noreturn void output_and_exit(const char *text);

/*
 * Call this often. A few times a second it flushes, and ends the program if the reader has
 * gone. It returns true when output_progress() is due.
 */
bool output_tick(void);
void output_progress(const char *summary, const char *path);

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* "PROGRAM: ACTION 'PATH': CAUSE" */
void complain_about(const char *action, const char *path, int error);
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Ends the program after a complaint about its arguments. */
_Noreturn void die_with_hint(void);

/* For a read or write that failed. Waits first if the descriptor is non-blocking. */
bool should_retry(int fd, bool writing);

#endif /* WALK_OUTPUT_H */
