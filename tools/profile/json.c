// SPDX-License-Identifier: MIT
/* The report for programs. docs/profile.md defines it; members may be added within a version. */
#include <inttypes.h>
#include <sys/param.h>

#include "calls.h"
#include "escape.h"
#include "report.h"

#define FORMAT_VERSION 1

static const char *boolean(bool value)
{
	return value ? "true" : "false";
}

/* @before is the punctuation and white space between this member and the last. */
static void put_string(FILE *out, const char *before, const char *name, const char *value)
{
	fprintf(out, "%s\"%s\": ", before, name);
	put_json(out, value);
}

static void put_optional(FILE *out, const char *before, const char *name, bool known, int value)
{
	fprintf(out, "%s\"%s\": ", before, name);
	if (known)
		fprintf(out, "%d", value);
	else
		fputs("null", out);
}

static void put_site(FILE *out, const struct call_site *site)
{
	char name[CALL_NAME_SIZE];

	put_string(out, "\n        {", "syscall", call_name(site->call, name));
	fprintf(out, ", \"calls\": %" PRIu64 ", \"allowed\": %s", site->calls,
		boolean(call_is_allowed(site->call)));
	put_string(out, ", ", "through", site->through);
	put_string(out, ", ", "file", site->place->file);
	put_optional(out, ", ", "line", site->place->line, site->place->line);
	fputc('}', out);
}

static void put_candidate(FILE *out, const struct report *report, const struct candidate *candidate)
{
	static const char next[] = ",\n      ";
	const struct function *function = candidate->function;

	put_string(out, "\n    {\n      ", "function", function->name);
	put_string(out, next, "file", function->file);
	put_optional(out, next, "line", function->line, function->line);
	put_string(out, next, "object", function->object ? function->object->path : NULL);
	put_string(out, next, "mechanism", mechanism_name(candidate->mechanism));
	fprintf(out, "%s\"recommended\": %s", next, boolean(candidate->recommended));
	put_string(out, next, "reason", candidate->reason);
	fprintf(out, "%s\"calls\": %" PRIu64, next, candidate->calls);
	fprintf(out, "%s\"bursts\": %" PRIu64, next, candidate->bursts);
	fprintf(out, "%s\"entries_saved\": %" PRIu64, next,
		candidate->entries_saved[candidate->mechanism]);
	fprintf(out, "%s\"saving_ns\": %.0f", next, candidate->saving_ns);
	fprintf(out, "%s\"saving_percent\": %.2f", next,
		report_percent(report, candidate->saving_ns));
	fprintf(out, "%s\"sites\": [", next);
	for (size_t i = 0; i < MIN(candidate->site_count, MAX_REPORTED_SITES); i++) {
		fputs(i ? "," : "", out);
		put_site(out, &candidate->sites[i]);
	}
	fputs("\n      ]\n    }", out);
}

static void put_run(FILE *out, const struct report *report)
{
	const struct recording *recording = report->recording;
	const struct totals *totals = &recording->totals;
	char **command = report->target->command;

	fputs(",\n  \"command\": ", out);
	for (char **word = command; word && *word; word++) {
		fputs(word == command ? "[" : ", ", out);
		put_json(out, *word);
	}
	fprintf(out, "%s,\n  \"pid\": %d", command ? "]" : "null", report->target->pid);
	put_optional(out, ",\n  ", "exit_status", command, report->exit_status);
	fprintf(out, ",\n  \"processes\": %llu", totals->processes);
	fprintf(out, ",\n  \"threads\": %llu", totals->threads);
	fprintf(out, ",\n  \"calls\": %llu", totals->calls);
	fprintf(out, ",\n  \"unattributed_calls\": %" PRIu64, report->unattributed_calls);
	fprintf(out, ",\n  \"lost_samples\": %llu", totals->lost_samples);
	fprintf(out, ",\n  \"elapsed_ns\": %" PRIu64, recording->elapsed_ns);
	fprintf(out, ",\n  \"cpu_ns\": %.0f", report->cpu_ns);
	fprintf(out, ",\n  \"transition_ns\": %.1f", recording->transition_ns);
	fprintf(out, ",\n  \"probe_ns\": %.1f", recording->probe_ns);
}

void write_json(FILE *out, const struct report *report)
{
	const struct candidates *candidates = &report->candidates;

	fprintf(out, "{\n  \"format\": \"anycall-profile\",\n  \"version\": %d", FORMAT_VERSION);
	put_run(out, report);
	fprintf(out, ",\n  \"worthwhile\": %s", boolean(candidates->possible_ns > 0));
	fprintf(out, ",\n  \"saving_ns\": %.0f", candidates->possible_ns);
	fprintf(out, ",\n  \"saving_percent\": %.2f",
		report_percent(report, candidates->possible_ns));
	put_string(out, ",\n  ", "verdict", report->verdict);

	fputs(",\n  \"warnings\": [", out);
	for (size_t i = 0; i < report->warning_count; i++) {
		put_string(out, i ? ",\n    {" : "\n    {", "kind", report->warnings[i].kind);
		put_string(out, ", ", "message", report->warnings[i].message);
		fputc('}', out);
	}
	fputs(report->warning_count ? "\n  ]" : "]", out);

	fputs(",\n  \"candidates\": [", out);
	for (size_t i = 0; i < candidates->count; i++) {
		if (i >= MAX_REPORTED && !candidates->all[i].recommended)
			continue;
		fputs(i ? "," : "", out);
		put_candidate(out, report, &candidates->all[i]);
	}
	fputs("\n  ]\n}\n", out);
}
