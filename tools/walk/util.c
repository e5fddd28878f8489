// SPDX-License-Identifier: MIT
#include "util.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "quote.h"

void *must(void *allocation)
{
	if (!allocation)
		die("out of memory");
	return allocation;
}

static char *reserve(struct text *text, size_t size)
{
	if (text->length + size >= text->capacity) {
		text->capacity = 2 * (text->length + size) + 64;
		text->data = must(realloc(text->data, text->capacity));
	}
	return text->data + text->length;
}

const char *text_append(struct text *text, const char *bytes, size_t size)
{
	*(char *)mempcpy(reserve(text, size), bytes, size) = '\0';
	text->length += size;
	return text->data;
}

const char *text_printf(struct text *text, const char *format, ...)
{
	va_list arguments;
	char *formatted;
	int length;

	va_start(arguments, format);
	length = vasprintf(&formatted, format, arguments);
	va_end(arguments);
	text_append(text, must(length < 0 ? NULL : formatted), length);
	free(formatted);
	return text->data;
}

const char *text_cut(struct text *text, size_t length)
{
	text->length = length;
	return text_append(text, "", 0);
}

const char *text_join(struct text *text, size_t directory_length, const char *name)
{
	text->length = directory_length;
	if (directory_length && text->data[directory_length - 1] != '/')
		text_append(text, "/", 1);
	return text_append(text, name, strlen(name));
}

/* getopt_long() would print the word raw, and a shell pattern can put a file's name there. */
int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int before = optind ?: 1, option = getopt_long(argc, argv, letters, options, NULL);
	const char *word = (char[]){ '-', optopt, '\0' }, *fault = "is unknown or ambiguous";

	if (option != '?' && option != ':')
		return option;
	/* Within a group of letters, optind has not moved on yet. */
	if (optind > before && !strncmp(argv[optind - 1], "--", 2)) {
		word = argv[optind - 1];
		fault = optopt ? "takes no argument" : fault;
	}
	complain("option %s %s", quoted(word), option == ':' ? "needs an argument" : fault);
	die_with_hint();
}

uint64_t parse_count(const char *option, const char *argument, uint64_t highest)
{
	char *end;
	uint64_t count = strtoull(argument, &end, 10);

	if (!isdigit((unsigned char)*argument) || *end || !count || count > highest)
		die("invalid %s argument %s: give a number from 1 to %" PRIu64, option,
		    quoted(argument), highest);
	return count;
}
