// SPDX-License-Identifier: MIT
/* What anycall-du reads from its command line. */
#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../tools/du/date.h"
#include "../../tools/du/exclude.h"
#include "../../tools/du/options.h"
#include "../../tools/walk/list.h"
#include "walk.h"

/* Sizes are shown rounded up, by less than one unit. */
static void check_style(const struct size_style *style)
{
	static const uint64_t sizes[] = { 0, 1, 999, 1023, 1025, 1048575, 1ULL << 40, INT64_MAX };
	char text[SIZE_TEXT];

	assert(style->block);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		unsigned __int128 shown = strtoull(size_format(style, sizes[i], text), NULL, 10);

		shown *= style->block;
		assert(style->automatic || (shown >= sizes[i] && shown - sizes[i] < style->block));
	}
}

FUZZ_TEXT(size)
{
	struct size_style style;
	int64_t threshold, again;
	char text[32];

	if (!size_parse_threshold(data, &threshold)) {
		assert((threshold < 0) == !!strchr(data, '-'));
		snprintf(text, sizeof(text), "%" PRId64, threshold);
		assert(!size_parse_threshold(text, &again) && again == threshold);
	}
	if (size_parse_style(data, &style))
		return false;
	assert(style.automatic || !strchr(data, '-'));
	check_style(&style);
	return true;
}

static void show_times(const char *format)
{
	static const int64_t times[] = { 0, -1, 1700000000, 1LL << 55, INT64_MIN };
	struct text text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		text_append(&text, "kept", 4);
		date_append(&text, format,
			    &(struct usage){ .seconds = times[i], .nanoseconds = 7 });
		assert(!strncmp(text.data, "kept", 4) && strlen(text.data) == text.length);
		assert(i == 4 || !strncmp(text.data + 4, format, strcspn(format, "%")));
		text_cut(&text, 0);
	}
	free(text.data);
}

static void use_style(void *style)
{
	show_times(date_format_of(style));
}

FUZZ_TEXT(time_style)
{
	static char variable[4096];

	snprintf(variable, sizeof(variable), "TIME_STYLE=%s", data);
	putenv(variable);
	catch_exit(use_style, NULL);
	assert(is_inert(messages, "\n"));
	return catch_exit(use_style, (char *)data) == RETURNED;
}

static bool matches_plainly(const char *pattern, const char *path)
{
	const char *slash = strchr(path, '/');

	return !fnmatch(pattern, path, 0) || (slash && matches_plainly(pattern, slash + 1));
}

/* The first word is a path, and the others are patterns. The shortcuts change no answer. */
FUZZ(exclude)
{
	struct exclude *exclude = NULL;
	bool expected = false;
	int count;
	char **words = split_words(data, size, &count);

	for (int i = 2; i < count; i++) {
		/* fnmatch() refuses a last backslash, which GNU du takes as it stands. */
		if (*words[i] && strchr(words[i], '\0')[-1] == '\\')
			continue;
		exclude_add(&exclude, words[i]);
		expected |= matches_plainly(words[i], words[1]);
	}
	assert(!exclude || exclude_matches(exclude, words[1], strlen(words[1])) == expected);
	exclude_free(exclude);
	free_words(words);
	return expected;
}

static void read_excludes(void *exclude)
{
	exclude_add_file(exclude, "patterns");
}

/* White space is no pattern: an empty one would exclude the whole of "directory/". */
FUZZ(exclude_file)
{
	struct exclude *exclude = NULL;
	int status;

	serve(data, size, SIZE_MAX);
	status = catch_exit(read_excludes, &exclude);
	if (exclude && !memchr(data, '*', size))
		assert(!exclude_matches(exclude, "", 0));
	exclude_free(exclude);
	return status == RETURNED;
}

static void parse_options(void *argument)
{
	const struct command_line *line = argument;
	struct options options;

	options_parse(&options, line->count, line->words);
	assert(options.threads >= 1 && options.threads <= WALK_MAX_THREADS);
	assert(!options.time_format == (options.rules.clock == WALK_NO_TIME));
	check_style(&options.size_style);
	exclude_free(options.exclude);
	list_close(options.roots);
}

FUZZ(du_options)
{
	serve("*.o\n", 4, SIZE_MAX);
	return parse_command_line(parse_options, data, size);
}
