// SPDX-License-Identifier: MIT
/*
 * anycall-du: GNU du's results from a parallel walk.
 *
 * options.c  the command line and the environment
 * measure.c  the ANYCALL function, which examines files
 * main.c     adds up what it finds, counting each inode once
 * report.c   prints lines, JSON or a ranking, with size.c, date.c and top.c
 * exclude.c  --exclude and -X
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../walk/inode_set.h"
#include "../walk/list.h"
#include "../walk/output.h"
#include "exclude.h"
#include "measure.h"
#include "options.h"
#include "report.h"

struct tally {
	const struct options *options;
	struct report report;
	struct usage *open; /* by depth: what each open directory holds so far */
	size_t capacity;
	struct usage total;
	struct inode_set seen;
};

/* With several roots or with -L, even an inode with one link can turn up twice. */
static bool all_may_repeat(const struct options *options)
{
	return !options->count_links &&
	       (options->several_roots || options->rules.follow == FOLLOW_ALL);
}

static bool is_repeat(struct tally *tally, const struct record *record)
{
	bool linked = record->kind == RECORD_FILE && record->linked && !tally->options->count_links;

	return (linked || all_may_repeat(tally->options)) &&
	       !inode_set_add(&tally->seen, record->dev, record->ino);
}

static bool enter(void *context, const struct record *record)
{
	struct tally *tally = context;

	if (is_repeat(tally, record))
		return false;
	if (record->depth == tally->capacity) {
		tally->capacity = 2 * tally->capacity + 32;
		tally->open =
			must(reallocarray(tally->open, tally->capacity, sizeof(struct usage)));
	}
	tally->open[record->depth] = record->usage;
	usage_add(&tally->total, &record->usage);
	return true;
}

static void leave(void *context, uint32_t depth, const char *path)
{
	struct tally *tally = context;

	if (depth <= tally->options->max_depth)
		report_entry(&tally->report, &tally->open[depth], path, true);
	if (depth && !tally->options->separate_dirs)
		usage_add(&tally->open[depth - 1], &tally->open[depth]);
}

static uint32_t deepest_file_shown(const struct options *options)
{
	return options->all ? options->max_depth : 0;
}

static void file(void *context, const struct record *record, const char *path)
{
	struct tally *tally = context;

	if (path && is_repeat(tally, record))
		return;
	usage_add(&tally->total, &record->usage);
	if (record->depth)
		usage_add(&tally->open[record->depth - 1], &record->usage);
	if (path && record->depth <= deepest_file_shown(tally->options))
		report_entry(&tally->report, &record->usage, path, false);
}

static void progress(void *context, const char *path)
{
	const struct tally *tally = context;
	char size[SIZE_TEXT], summary[2 * SIZE_TEXT];

	size_format(&SIZE_HUMAN, tally->total.bytes, size);
	snprintf(summary, sizeof(summary), "%s in %" PRIu64 " files", size, tally->total.inodes);
	output_progress(summary, path);
}

int main(int argc, char **argv)
{
	struct options options;
	struct tally tally = { .options = &options };
	struct measure_job job;
	bool complete;

	output_init("anycall-du", EXIT_FAILURE);
	options_parse(&options, argc, argv);
	job = (struct measure_job){
		.itemize_depth =
			all_may_repeat(&options) ? UINT32_MAX : deepest_file_shown(&options),
		.itemize_linked = !options.count_links,
	};

	report_begin(&tally.report, &options);
	complete = walk(&(struct walk_options){
		.rules = options.rules,
		.roots = options.roots,
		.threads = options.threads,
		.batch = measure_batch,
		.job = &job,
		.job_size = sizeof(job),
		.excluded = options.exclude ? exclude_matches : NULL,
		.filter = options.exclude,
		.visitor = { enter, leave, file, progress },
		.context = &tally,
	});
	report_end(&tally.report, &tally.total, complete);
	output_close();

	free(tally.open);
	inode_set_destroy(&tally.seen);
	exclude_free(options.exclude);
	list_close(options.roots);
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}
