// SPDX-License-Identifier: MIT
#include "harness.h"

#include <dlfcn.h>
#include <getopt.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LONGEST_TEXT 512

static bool (*target)(const char *data, size_t size);
static bool wants_text;
static unsigned long tried, accepted;
static jmp_buf on_exit_call;
static int exit_status, log_fd;

char messages[1 << 16];

char **split_words(const char *data, size_t size, int *count)
{
	char **words = calloc(size + 2, sizeof(*words));

	words[0] = strdup("program");
	*count = 1;
	for (size_t at = 0; at < size; at += strlen(words[(*count)++]) + 1)
		words[*count] = strndup(data + at, size - at);
	optind = 0;
	return words;
}

void free_words(char **words)
{
	for (char **word = words; *word; word++)
		free(*word);
	free(words);
}

const char *as_file(const char *data, size_t size)
{
	static char path[32];
	static int fd;

	if (!*path) {
		fd = memfd_create("input", 0);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, size) || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return path;
}

void fuzz_exit(int status)
{
	exit_status = status;
	longjmp(on_exit_call, 1);
}

int catch_exit(void (*parse)(void *), void *argument)
{
	static FILE *capture;
	FILE *const real = stderr;

	capture = capture ?: fmemopen(messages, sizeof(messages) - 1, "w");
	if (!capture || fseek(capture, 0, SEEK_SET))
		abort();
	stderr = capture;
	exit_status = RETURNED;
	if (!setjmp(on_exit_call))
		parse(argument);
	stderr = real;
	fputc('\0', capture);
	fflush(capture);
	assert(exit_status <= 0 || *messages);
	return exit_status;
}

/* libFuzzer is told to discard what the parsers print. */
static __attribute__((constructor)) void keep_stderr(void)
{
	log_fd = dup(STDERR_FILENO);
}

static void report(void)
{
	dprintf(log_fd, "accepted %lu of %lu\n", accepted, tried);
}

static void *find(const char *prefix)
{
	char symbol[64];

	snprintf(symbol, sizeof(symbol), "%s%s", prefix, getenv("FUZZ_TARGET") ?: "");
	return dlsym(RTLD_DEFAULT, symbol);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *copy;

	if (!target) {
		wants_text = find("fuzz_text_");
		target = find(wants_text ? "fuzz_text_" : "fuzz_");
		assert(target && "FUZZ_TARGET names a target of this program");
		atexit(report);
	}
	copy = calloc(size + wants_text, 1);
	accepted += target(memcpy(copy, data, size), size);
	tried++;
	free(copy);
	return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

/* The long inputs are files full of offsets, which one inserted byte would spoil all at once. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned int seed)
{
	if (size <= LONGEST_TEXT || rand_r(&seed) % 16 == 0)
		return LLVMFuzzerMutate(data, size, limit);
	LLVMFuzzerMutate(data + rand_r(&seed) % (size / 4 - 1) * 4, 8, 8);
	return size;
}
