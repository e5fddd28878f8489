// SPDX-License-Identifier: MIT
/* What anycall-magic reads from its command line. */
#include <stdlib.h>
#include <string.h>

#include "../../tools/magic/job.h"
#include "../../tools/magic/options.h"
#include "walk.h"

/* The planned reads fit the buffer, and put each signature where its test looks. */
static void check_job(const struct signatures *set)
{
	size_t size;
	struct probe_job *job = probe_job_new(set->items, set->count, &size);
	const struct test *read = job->tests;

	assert(set->count && job->probe.buffer + job->probe.buffer_size == size);
	for (size_t i = 0; i < set->count; i++) {
		const struct signature *signature = &set->items[i];
		const struct test *test = &job->tests[i];

		read = test->shares_read ? read : test;
		assert(signature->length && test->length == signature->length);
		assert(signature->offset >= 0 || signature->offset + (int64_t)test->length <= 0);
		assert(read->read_offset + test->position == signature->offset);
		assert(test->position + test->length <= read->read_length);
		assert(read->read_length <= job->probe.buffer_size);
		assert(!memcmp((char *)job + test->bytes, signature->bytes, test->length));
	}
	free(job);
}

static void parse_options(void *argument)
{
	const struct command_line *line = argument;
	struct options options;

	options_parse(&options, line->count, line->words);
	check_job(&options.signatures);
	signatures_destroy(&options.signatures);
}

FUZZ(magic_options)
{
	return parse_command_line(parse_options, data, size);
}

static void round_trip(void *pattern)
{
	static const char *const styles[] = { "%02x", "%02X ", "%02x:", "0x%02x, ", "\\x%02x" };
	struct signatures set = { 0 };

	signatures_add_pattern(&set, pattern, true, 0);
	for (size_t style = 0; style < ARRAY_SIZE(styles); style++) {
		struct text text = { 0 };

		for (size_t i = 0; i < set.items->length; i++)
			text_printf(&text, styles[style], (unsigned char)set.items->bytes[i]);
		signatures_add_pattern(&set, text.data, true, 0);
		assert(set.items[style + 1].length == set.items->length);
		assert(!memcmp(set.items[style + 1].bytes, set.items->bytes, set.items->length));
		free(text.data);
	}
	signatures_destroy(&set);
}

/* Written again in each accepted style, a pattern means the same bytes. */
FUZZ_TEXT(hex)
{
	return catch_exit(round_trip, (char *)data) == RETURNED;
}
