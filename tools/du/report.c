// SPDX-License-Identifier: MIT
#include "report.h"

#include <inttypes.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>

#include "../walk/output.h"
#include "date.h"

#define BAR_WIDTH 20

static struct entry make_entry(const struct report *report, const struct usage *usage,
			       const char *path, bool directory)
{
	return (struct entry){
		.amount = report->options->inodes ? usage->inodes : usage->bytes,
		.usage = *usage,
		.path = path,
		.directory = directory,
	};
}

static void print_json_usage(struct report *report, const struct usage *usage)
{
	struct text *text = &report->scratch;

	text->length = 0;
	text_printf(text, "\"bytes\":%" PRIu64 ",\"inodes\":%" PRIu64, usage->bytes, usage->inodes);
	if (report->options->time_format && usage->inodes)
		text_printf(text, ",\"time\":%" PRId64, usage->seconds);
	output_string(text_append(text, "}", 1));
}

static void print_json(struct report *report, const struct entry *entry)
{
	output_string(report->has_entries ? ",\n{" : "\n{");
	output_json_bytes("path", entry->path);
	output_string(entry->directory ? ",\"type\":\"directory\"," : ",\"type\":\"file\",");
	print_json_usage(report, &entry->usage);
	report->has_entries = true;
}

/* The bar of the largest entry is full. The total has none. */
static void print_bar(uint64_t amount, uint64_t largest)
{
	bool unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	int filled = amount ? ((unsigned __int128)amount * BAR_WIDTH + largest / 2) / largest : 0;

	for (int i = 0; i < BAR_WIDTH; i++)
		output_string(i >= filled ? " " : unicode ? "\xe2\x96\x88" : "#");
	output_string("\t");
}

static void print_line(struct report *report, const struct entry *entry, uint64_t bar_amount)
{
	const struct options *options = report->options;
	char size[SIZE_TEXT];

	output_string(size_format(&options->size_style, entry->amount, size));
	output_string("\t");
	if (options->top)
		print_bar(bar_amount, report->top.count ? report->top.entries[0].amount : 0);
	if (options->time_format) {
		report->scratch.length = 0;
		date_append(&report->scratch, options->time_format, &entry->usage);
		output_string(text_append(&report->scratch, "\t", 1));
	}
	output_name(entry->path);
	output_bytes(options->null ? "" : "\n", 1);
}

static void print(struct report *report, const struct entry *entry)
{
	if (report->options->json)
		print_json(report, entry);
	else
		print_line(report, entry, entry->amount);
}

void report_begin(struct report *report, const struct options *options)
{
	*report = (struct report){ .options = options, .top.limit = options->top };
	if (options->json)
		output_string("{\"version\":1,\"entries\":[");
}

void report_entry(struct report *report, const struct usage *usage, const char *path,
		  bool directory)
{
	struct entry entry = make_entry(report, usage, path, directory);
	uint64_t threshold = report->options->threshold;

	if (report->options->threshold < 0 ? entry.amount > -threshold : entry.amount < threshold)
		return;
	if (report->options->top)
		top_offer(&report->top, &entry);
	else
		print(report, &entry);
}

void report_end(struct report *report, const struct usage *total, bool complete)
{
	struct entry entry = make_entry(report, total, "total", false);

	top_sort(&report->top);
	for (size_t i = 0; i < report->top.count; i++)
		print(report, &report->top.entries[i]);

	if (report->options->json) {
		output_string("\n],\"total\":{");
		print_json_usage(report, total);
		output_string(complete ? ",\"complete\":true}\n" : ",\"complete\":false}\n");
	} else if (report->options->total) {
		print_line(report, &entry, 0);
	}
	top_destroy(&report->top);
	free(report->scratch.data);
}
