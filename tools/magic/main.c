// SPDX-License-Identifier: MIT
/*
 * anycall-magic: finds files by the bytes at an offset.
 *
 * options.c     the command line
 * signatures.c  patterns and the table of types
 * job.c         plans the reads that cover them
 * probe.c       the ANYCALL function, which reads and compares
 * main.c        prints what it finds
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../walk/list.h"
#include "../walk/output.h"
#include "options.h"

enum {
	FOUND,
	NOT_FOUND,
	TROUBLE
};

struct findings {
	const struct options *options;
	uint64_t count;
};

static void file(void *context, const struct record *record, const char *path)
{
	struct findings *findings = context;
	const struct options *options = findings->options;

	findings->count++;
	if (options->count)
		return;
	if (options->json) {
		output_string(findings->count > 1 ? ",\n{" : "\n{");
		output_json_bytes("path", path);
		output_string(",");
		output_json_bytes("match", options->signatures.items[record->code].label);
		output_string("}");
	} else {
		output_name(path);
		output_bytes(options->null ? "" : "\n", 1);
	}
}

static void progress(void *context, const char *path)
{
	const struct findings *findings = context;
	char summary[32];

	snprintf(summary, sizeof(summary), "%" PRIu64 " found", findings->count);
	output_progress(summary, path);
}

static void finish(const struct findings *findings, bool complete)
{
	const struct options *options = findings->options;
	char line[80] = "";

	if (options->json)
		snprintf(line, sizeof(line), "%s,\"count\":%" PRIu64 ",\"complete\":%s}\n",
			 options->count ? "" : "\n]", findings->count, complete ? "true" : "false");
	else if (options->count)
		snprintf(line, sizeof(line), "%" PRIu64 "\n", findings->count);
	output_string(line);
	output_close();
}

static struct list *open_roots(const struct options *options)
{
	if (options->paths)
		return list_from_arguments(options->paths);
	if (isatty(STDIN_FILENO))
		complain(
			"reading file names from the terminal; to search this directory, add \".\"");
	return list_open("-", options->null ? LIST_NUL : LIST_LINES);
}

int main(int argc, char **argv)
{
	struct options options;
	struct findings findings = { .options = &options };
	struct list *roots;
	size_t job_size;
	bool complete;
	void *job;

	output_init("anycall-magic", TROUBLE);
	options_parse(&options, argc, argv);
	job = probe_job_new(options.signatures.items, options.signatures.count, &job_size);
	roots = open_roots(&options);

	if (options.json)
		output_string(options.count ? "{\"version\":1" : "{\"version\":1,\"matches\":[");
	complete = walk(&(struct walk_options){
		.rules = { .follow = FOLLOW_ROOTS, .one_file_system = options.one_file_system },
		.roots = roots,
		.roots_are_files = !options.paths,
		.threads = options.threads,
		.batch = probe_batch,
		.job = job,
		.job_size = job_size,
		.visitor = { .file = file, .progress = progress },
		.context = &findings,
	});
	finish(&findings, complete);

	list_close(roots);
	free(job);
	signatures_destroy(&options.signatures);
	if (!complete)
		return TROUBLE;
	return findings.count ? FOUND : NOT_FOUND;
}
