/* SPDX-License-Identifier: MIT */
/* What the subcommands share. Each is one file, and one row of the table in main.c. */
#ifndef ANYCALL_CLI_H
#define ANYCALL_CLI_H

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define EXIT_USAGE 2
/* As env(1) and the shells have it. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* argv[0] is the subcommand's name. They return the exit status. */
int bench_main(int argc, char **argv);
int bypass_main(int argc, char **argv);
int bench_fastcall_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int profile_main(int argc, char **argv);
int run_main(int argc, char **argv);

/* Prints "anycall: <message>" as one line of plain text, and exits with @status. */
void die(int status, const char *format, ...) __attribute__((noreturn, format(printf, 2, 3)));

/* For getopt_long()'s '?' and ':'. Give it an option string that starts with ":" or "+:". */
void die_of_option(const char *command, int code, char **argv) __attribute__((noreturn));

/* The value of @option, a whole number from @min to @max. Exits if @text is anything else. */
unsigned long parse_number(const char *option, const char *text, unsigned long min,
			   unsigned long max);

/* Fills @path, of PATH_MAX bytes, with where "bin/anycall-cc" or the like is installed. */
char *installed_path(char *path, const char *relative);

/* Fills @path, of PATH_MAX bytes, with a new private directory under $TMPDIR. */
char *make_temporary_directory(char *path);
void remove_tree(const char *path);

/* One line of "anycall doctor", under the heading of the current section. */
void doctor_line(const char *label, const char *format, ...) __attribute__((format(printf, 2, 3)));
void doctor_bypass(void);
void doctor_service(void);
void doctor_fastcall(void);

#endif /* ANYCALL_CLI_H */
