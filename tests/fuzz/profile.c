// SPDX-License-Identifier: MIT
/* What the profiler reads: programs, their machine code, mappings, stacks and names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../tools/profile/escape.h"
#include "../../tools/profile/report.h"
#include "harness.h"

#define BLOCKS 12
#define BLOCK_BYTES 2
#define BASE 0x10000
#define STACK_WORDS 16
#define SAMPLES 12

#define PRINTED(print, ...)                                       \
	({                                                        \
		char *printed;                                    \
		size_t length;                                    \
		FILE *stream = open_memstream(&printed, &length); \
		print(stream, __VA_ARGS__);                       \
		fclose(stream);                                   \
		printed;                                          \
	})

/* Any name stays text, and one that was text is not changed. */
FUZZ_TEXT(escape)
{
	char *terminal = PRINTED(put_terminal, data), *html = PRINTED(put_html, data);
	char *json = PRINTED(put_json, data), *decoded = malloc(strlen(json)), *rest = html;
	bool unchanged = !strcmp(terminal, data);

	assert(is_inert(terminal, "") && !strpbrk(html, "<>\"'"));
	for (const char *next = terminal; *next; next++, rest++) {
		long shown = *rest == '&' ? strtol(rest + 2, &rest, 10) : *rest;

		assert(shown == *next);
	}
	assert(!*rest && is_json(json) && read_json_string(json, decoded));
	/* Stray bytes become U+FFFD. Marks of direction, which are escaped, start with 0xe2. */
	assert(!strcmp(decoded, data) || (!is_inert(data, "") && strstr(json, "\\ufffd")));
	assert(unchanged || !is_inert(data, "") || strchr(data, '\xe2'));
	free(decoded);
	free(json);
	free(html);
	free(terminal);
	return unchanged;
}

static enum flow_zone all_own(void *context, uint64_t address)
{
	(void)context;
	(void)address;
	return ZONE_OWN;
}

/* Each block is call *%rax, jmp, jb or rep ret. The model is the transitive closure. */
FUZZ(loops)
{
	static const uint8_t kinds[][BLOCK_BYTES] = {
		{ 0xff, 0xd0 }, { 0xeb }, { 0x72 }, { 0xf3, 0xc3 }
	};
	bool leads[BLOCKS][BLOCKS + 1] = {};
	uint8_t code[BLOCKS][BLOCK_BYTES];
	struct flow *flow;

	if (size < BLOCKS)
		return false;
	for (int i = 0; i < BLOCKS; i++) {
		long kind = data[i] & 3, target = (unsigned char)data[i] / 4 % BLOCKS;

		memcpy(code[i], kinds[kind], BLOCK_BYTES);
		leads[i][i + 1] = kind == 0 || kind == 2;
		if (kind == 1 || kind == 2) {
			code[i][1] = (target - i - 1) * BLOCK_BYTES;
			leads[i][target] = true;
		}
	}
	for (int via = 0; via < BLOCKS; via++) {
		for (int i = 0; i < BLOCKS * BLOCKS; i++)
			leads[i / BLOCKS][i % BLOCKS] |=
				leads[i / BLOCKS][via] && leads[via][i % BLOCKS];
	}

	flow = flow_new(code[0], sizeof(code), BASE);
	for (int i = 0; i < BLOCKS; i++)
		assert(flow_loop(flow, BASE + i * BLOCK_BYTES + 1, all_own, NULL) ==
		       (leads[i][i] ? LOOP_REAL : LOOP_NONE));
	flow_free(flow);
	return true;
}

FUZZ(machine_code)
{
	struct flow *flow = flow_new((const uint8_t *)data, size, BASE);
	bool loops = false;

	for (size_t at = 0; at < size; at += 3)
		loops |= flow_loop(flow, BASE + at, all_own, NULL) != LOOP_NONE;
	assert(flow_loop(flow, BASE + size, all_own, NULL) == LOOP_NONE);
	flow_free(flow);
	return loops;
}

static void add_sample(struct recording *recording, const uint64_t words[STACK_WORDS])
{
	struct sample_record *sample = xcalloc(1, sizeof(*sample) + 8 * STACK_WORDS);

	*sample = (struct sample_record){
		.type = RECORD_SAMPLE,
		.counts = COUNT_CALL,
		.key = { .space = 1, .ip = words[0] ?: 1, .call = words[1] % 0x1000 },
		.bp = words[2] % (8 * STACK_WORDS),
		.stack_size = 8 * STACK_WORDS,
	};
	memcpy(sample->stack, words, 8 * STACK_WORDS);
	recording_add(recording, sample);
	recording->totals.calls++;
	free(sample);
}

/* Every call is credited, and every report is well formed. Returns whether a name was found. */
static bool check_reports(struct recording *recording)
{
	struct target target = { .pid = 1 };
	char *json, *table, *html;
	struct report report;
	bool named = false;

	recording->transition_ns = 100;
	report_build(&report, recording, &target, 0);
	assert(report.candidates.attributed_calls == recording->totals.calls);
	for (size_t i = 0; i < report.source.function_count; i++)
		named |= report.source.functions[i].is_named;
	json = PRINTED(write_json, &report);
	table = PRINTED(write_table, &report);
	html = PRINTED(write_html, &report);
	assert(is_json(json) && is_inert(table, "\n") && is_inert(html, "\n\t"));
	free(json);
	free(table);
	free(html);
	report_free(&report);
	recording_free(recording);
	return named;
}

/* The input is a program. The stacks point into its first pages, where the code is. */
FUZZ(program)
{
	struct mapping_record record = { .type = RECORD_FILE, .space = 1, .start = BASE };
	struct recording *recording = recording_new();

	record.end = BASE + size;
	record.identity.size = size;
	/* One component that holds slashes serves as well as many. */
	record.names_size =
		snprintf(record.names, sizeof(record.names), "%s", as_file(data, size) + 1) + 1;
	recording_add(recording, &record);
	assert(recording->objects.all[0]->fd >= 0);

	srandom(size);
	for (int i = 0; i < SAMPLES; i++) {
		uint64_t words[STACK_WORDS];

		for (int j = 0; j < STACK_WORDS; j++)
			words[j] =
				random() % 4 ? BASE + 0x1000 + random() % 0x1000 : random() % 600;
		add_sample(recording, words);
	}
	return check_reports(recording);
}

/* Each line is a sample, or a mapping: three bytes for its place, and the parts of its path. */
FUZZ(records)
{
	struct recording *recording = recording_new();
	const uint8_t *line = (const uint8_t *)data, *end = line + size;
	bool unwound;

	for (size_t length; line < end; line += length + 1) {
		const uint8_t *stop = memchr(line, '\n', end - line) ?: end;
		/* No file has this size, so none is opened. */
		struct mapping_record record = { .space = 1, .identity.size = -1 };
		uint64_t words[STACK_WORDS] = {};

		length = stop - line;
		if (length >= 4 && *line == 'm') {
			record.start = line[1];
			record.end = line[2];
			record.offset = (uint64_t)line[3] << 56 | line[3];
			record.names_size = length - 4;
			assert(record.names_size <= sizeof(record.names));
			memcpy(record.names, line + 4, record.names_size);
			recording_add(recording, &record);
		} else {
			for (size_t i = 0; i < length && i < STACK_WORDS; i++)
				words[i] = line[i];
			add_sample(recording, words);
		}
	}
	unwound = recording->frames.count > 1;
	check_reports(recording);
	return unwound;
}
