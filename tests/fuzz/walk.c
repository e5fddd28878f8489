// SPDX-License-Identifier: MIT
/* The walker's lists and quoting, and the surroundings that du's and magic's parsers need. */
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../tools/walk/list.h"
#include "../../tools/walk/output.h"
#include "../../tools/walk/quote.h"
#include "walk.h"

static const char *unread;
static size_t unread_size, read_limit;

static __attribute__((constructor)) void start(void)
{
	output_init("program", 2);
}

void serve(const char *data, size_t size, size_t limit)
{
	unread = data;
	unread_size = size;
	read_limit = limit;
}

bool parse_command_line(void (*parse)(void *), const char *data, size_t size)
{
	struct command_line line;
	int status;

	line.words = split_words(data, size, &line.count);
	status = catch_exit(parse, &line);
	assert(is_inert(messages, "\n"));
	free_words(line.words);
	return status == RETURNED;
}

int fuzz_open(const char *path, int flags, ...)
{
	return *path && (flags & O_ACCMODE) == O_RDONLY ? STDIN_FILENO : -1;
}

ssize_t fuzz_read(int fd __attribute__((unused)), void *buffer, size_t size)
{
	size = size < read_limit ? size : read_limit;
	size = size < unread_size ? size : unread_size;
	memcpy(buffer, unread, size);
	unread += size;
	unread_size -= size;
	return size;
}

int fuzz_close(int fd __attribute__((unused)))
{
	return 0;
}

unsigned int walk_default_threads(void)
{
	return 1;
}

struct reading {
	enum list_format format;
	struct text names; /* each with a NUL behind it */
	bool failed;
};

static void read_list(void *argument)
{
	struct reading *reading = argument;
	struct list *list = list_open("list", reading->format);
	const char *name;
	size_t length;

	text_cut(&reading->names, 0);
	while ((name = list_next(list, true, &length))) {
		assert(length <= LIST_MAX_NAME && !memchr(name, '\0', length));
		assert(length || reading->format == LIST_NUL_STRICT);
		assert(reading->format != LIST_LINES ||
		       (name[length - 1] != '\r' && !memchr(name, '\n', length)));
		text_append(&reading->names, name, length);
		text_append(&reading->names, "", 1);
	}
	assert(list_finished(list));
	reading->failed = list_failed(list);
	list_close(list);
}

static void expect_same(const struct reading *first, const char *data, size_t size, size_t limit)
{
	struct reading second = { .format = first->format };

	serve(data, size, limit);
	assert(catch_exit(read_list, &second) == RETURNED);
	assert(second.failed == first->failed && second.names.length == first->names.length);
	assert(!memcmp(second.names.data, first->names.data, first->names.length));
	free(second.names.data);
}

/* The names depend neither on how a pipe splits the list, nor on how its lines end. */
FUZZ(list)
{
	struct reading reading = { .format = size ? (unsigned char)*data % 3 : 0 };

	if (!size--)
		return false;
	serve(++data, size, SIZE_MAX);
	assert(catch_exit(read_list, &reading) == RETURNED);
	assert((*messages || !reading.failed) && is_inert(messages, "\n"));
	expect_same(&reading, data, size, 1 + (unsigned char)data[-1] / 3);
	if (reading.format == LIST_LINES && !reading.failed) {
		struct text windows = { 0 };

		text_cut(&windows, 0);
		for (size_t i = 0; i < size; i++) {
			text_append(&windows, "\r\n\r", data[i] == '\n' ? 3 : 0);
			text_append(&windows, data + i, 1);
		}
		expect_same(&reading, windows.data, windows.length, SIZE_MAX);
		free(windows.data);
	}
	free(reading.names.data);
	return !reading.failed;
}

static char from_hex(const char *digits)
{
	return strtol((char[]){ digits[0], digits[1], '\0' }, NULL, 16);
}

static void check_terminal(const char *name)
{
	struct text text = { 0 };
	const char *next;

	quote_terminal(&text, name);
	assert(is_inert(text.data, ""));
	for (next = text.data; *next; name++) {
		if (*next != '\\') {
			assert(*name == *next);
			next++;
		} else if (next[1] == 'x') {
			assert(*name == from_hex(next + 2));
			next += 4;
		} else {
			assert(*name == strchr("\\\\n\nt\tr\r", next[1])[1]);
			next += 2;
		}
	}
	assert(!*name);
	free(text.data);
}

/* Returns whether the name was UTF-8. */
static bool check_json(const char *name)
{
	struct text text = { 0 };
	const char *rest;
	char *decoded;
	bool exact;

	text_append(&text, "{", 1);
	quote_json(&text, "k", name);
	assert(is_json(text_append(&text, "}", 1)));
	decoded = malloc(text.length);
	rest = read_json_string(text.data + strlen("{\"k\":"), decoded);
	exact = *rest == '}';
	if (exact) {
		assert(!strcmp(decoded, name));
	} else {
		read_json_string(rest + strlen(",\"k_hex\":"), decoded);
		assert(strlen(decoded) == 2 * strlen(name));
		for (size_t i = 0; name[i]; i++)
			assert(name[i] == from_hex(decoded + 2 * i));
	}
	free(decoded);
	free(text.data);
	return exact;
}

/* Each form is inert, and gives back the exact name. */
FUZZ_TEXT(quote)
{
	struct text repeated = { 0 };

	setlocale(LC_CTYPE, size % 4 ? "C.UTF-8" : "C");
	check_terminal(data);
	while (strlen(data) > 32 && repeated.length <= PATH_MAX)
		text_append(&repeated, data, strlen(data));
	assert(is_inert(quoted(repeated.data ?: data), ""));
	free(repeated.data);
	return check_json(data);
}
