/* SPDX-License-Identifier: MIT */
/*
 * What the targets share. One program holds several, and FUZZ_TARGET names the one to run.
 * A target asserts its properties, and returns whether the parser accepted the input.
 */
#ifndef FUZZ_HARNESS_H
#define FUZZ_HARNESS_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A NUL follows the @size bytes at @data, in a target that is declared with FUZZ_TEXT. */
#define FUZZ(name) bool fuzz_##name(const char *data, size_t size)
#define FUZZ_TEXT(name) bool fuzz_text_##name(const char *data, size_t size __attribute__((unused)))

/* The input as a command line: a program's name, then the strings that NULs separate. */
char **split_words(const char *data, size_t size, int *count);
void free_words(char **words);

/* Returns the name of a file that holds these bytes, until the next call. */
const char *as_file(const char *data, size_t size);

/*
 * Runs a parser that may exit, and returns its status or RETURNED. What it wrote to stderr is
 * then in `messages`, which must not be empty after a failure.
 */
#define RETURNED (-1)
int catch_exit(void (*parse)(void *), void *argument);
extern char messages[];
/* Takes the place of exit() and _exit(). */
__attribute__((noreturn)) void fuzz_exit(int status);

/* Whether @text is UTF-8, with no control character other than those in @allowed. */
bool is_inert(const char *text, const char *allowed);
/* Whether @text is one JSON value. */
bool is_json(const char *text);
/* Decodes the JSON string at @text into @bytes, unless NULL. Returns what follows, or NULL. */
const char *read_json_string(const char *text, char *bytes);

#ifdef __cplusplus
}
#endif

#endif /* FUZZ_HARNESS_H */
