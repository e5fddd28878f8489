// SPDX-License-Identifier: MIT
/* The report for a terminal. Names come last on each line, so their width does not matter. */
#include <string.h>
#include <sys/param.h>

#include "calls.h"
#include "escape.h"
#include "report.h"

#define MAX_ROWS 10
#define MAX_SITE_ROWS 5
#define ROW "%9s %6s %13s %10s  %-9s  "

static void put_location(FILE *out, const char *before, const char *file, int line)
{
	if (file) {
		fputs(before, out);
		put_terminal(out, file);
		fprintf(out, ":%d", line);
	}
}

static void put_site(FILE *out, const struct function *function, const struct call_site *site)
{
	char name[CALL_NAME_SIZE];

	fprintf(out, ROW "  %s", "", "", format_count(site->calls).text, "", "",
		call_name(site->call, name));
	if (site->through && strcmp(site->through, name) != 0) {
		fputs(" through ", out);
		put_terminal(out, site->through);
	}
	if (site->place->file && site->place->file == function->file)
		fprintf(out, ", line %d", site->place->line);
	else
		put_location(out, ", ", site->place->file, site->place->line);
	fputc('\n', out);
}

static void put_candidate(FILE *out, const struct report *report, const struct candidate *candidate)
{
	const struct function *function = candidate->function;
	char share[16];

	snprintf(share, sizeof(share), "%.1f%%", report_percent(report, candidate->saving_ns));
	fprintf(out, ROW, format_time(candidate->saving_ns).text, share,
		format_count(candidate->calls).text,
		format_count(candidate->calls / candidate->bursts).text,
		mechanism_name(candidate->mechanism));
	put_terminal(out, function->name);
	put_location(out, "  ", function->file, function->line);
	fputc('\n', out);

	for (size_t i = 0; i < MIN(candidate->site_count, MAX_SITE_ROWS); i++) {
		if (candidate->sites[i].calls * 100 >= candidate->calls)
			put_site(out, function, &candidate->sites[i]);
	}
	fprintf(out, ROW "  %s: %s\n", "", "", "", "", "", candidate->recommended ? "Do" : "No",
		candidate->reason);
}

void write_table(FILE *out, const struct report *report)
{
	const struct candidates *candidates = &report->candidates;
	size_t rows = 0;

	fprintf(out, "\n%s\n\n", report->summary);
	for (size_t i = 0; i < candidates->count && rows < MAX_ROWS; i++) {
		const struct candidate *candidate = &candidates->all[i];

		if (!candidate_is_notable(candidates, candidate))
			continue;
		if (!rows++)
			fprintf(out, ROW "FUNCTION\n", "SAVING", "OF CPU", "CALLS", "PER BURST",
				"MECHANISM");
		put_candidate(out, report, candidate);
	}
	if (rows)
		fputc('\n', out);

	for (size_t i = 0; i < report->warning_count; i++) {
		fputs("Warning: ", out);
		put_terminal(out, report->warnings[i].message);
		fputs(".\n", out);
	}
	fprintf(out, "%s\n", report->verdict);
}
