// SPDX-License-Identifier: MIT
/* The report for a browser: one page that fetches nothing. */
#include <string.h>
#include <sys/param.h>

#include "assets.h"
#include "calls.h"
#include "escape.h"
#include "flame.h"

static void put_subject(FILE *out, const struct target *target)
{
	if (!target->command)
		fprintf(out, "process %d", target->pid);
	for (char **word = target->command; word && *word; word++) {
		fputs(word == target->command ? "" : " ", out);
		put_html(out, *word);
	}
}

static void put_location(FILE *out, const char *file, int line)
{
	if (file) {
		fputs(" <span class=\"quiet\">", out);
		put_html(out, file);
		fprintf(out, ":%d</span>", line);
	}
}

static void put_site(FILE *out, const struct call_site *site)
{
	char name[CALL_NAME_SIZE];

	fprintf(out, "<li>%s &times; %s", format_count(site->calls).text,
		call_name(site->call, name));
	if (site->through && strcmp(site->through, name) != 0) {
		fputs(" through ", out);
		put_html(out, site->through);
	}
	put_location(out, site->place->file, site->place->line);
	fputs("</li>\n", out);
}

static void put_row(FILE *out, const struct report *report, const struct candidate *candidate)
{
	fprintf(out, "<tr%s><td><details%s><summary><b>",
		candidate->recommended ? " class=\"chosen\"" : "",
		candidate->recommended ? " open" : "");
	put_html(out, candidate->function->name);
	fputs("</b>", out);
	put_location(out, candidate->function->file, candidate->function->line);
	fputs("</summary><ul>\n", out);
	for (size_t i = 0; i < MIN(candidate->site_count, MAX_REPORTED_SITES); i++)
		put_site(out, &candidate->sites[i]);
	fprintf(out, "</ul></details><td>%s<td>%.1f%%<td>%s<td>%s<td>%s<td>%s: ",
		format_time(candidate->saving_ns).text,
		report_percent(report, candidate->saving_ns), format_count(candidate->calls).text,
		format_count(candidate->calls / candidate->bursts).text,
		mechanism_name(candidate->mechanism), candidate->recommended ? "Do" : "No");
	put_html(out, candidate->reason);
	fputs("</tr>\n", out);
}

static void put_heading(FILE *out, const struct report *report)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>anycall profile: ",
	      out);
	put_subject(out, report->target);
	fprintf(out, "</title>\n<style>\n%s</style>\n<h1>System calls of <code>", page_css);
	put_subject(out, report->target);
	fprintf(out, "</code></h1>\n<p id=\"verdict\"%s>%s</p>\n<p>%s</p>\n",
		report->candidates.possible_ns ? " class=\"chosen\"" : "", report->verdict,
		report->summary);
	for (size_t i = 0; i < report->warning_count; i++) {
		fputs("<p class=\"warning\">Warning: ", out);
		put_html(out, report->warnings[i].message);
		fputs(".</p>\n", out);
	}
}

void write_html(FILE *out, const struct report *report)
{
	put_heading(out, report);

	fputs("<h2>Where the calls come from</h2>\n"
	      "<p class=\"legend\">Width is the number of calls, and callers are below. "
	      "Click a box to zoom.\n"
	      "<span class=\"recommended\">recommended</span> <span class=\"program\">program</span>\n"
	      "<span class=\"runtime\">C library</span> <span class=\"call\">system call</span></p>\n"
	      "<div id=\"flame\">\n",
	      out);
	write_flame(out, report);
	fputs("</div>\n<p id=\"status\" class=\"quiet\" aria-live=\"polite\"></p>\n", out);

	fputs("<h2>Candidates</h2>\n<div class=\"wide\"><table>\n<thead><tr><th>Function<th>Saving"
	      "<th>Of CPU<th>Calls<th>Per burst<th>Mechanism<th>Advice</thead>\n<tbody>\n",
	      out);
	for (size_t i = 0; i < MIN(report->candidates.count, MAX_REPORTED); i++)
		put_row(out, report, &report->candidates.all[i]);
	fprintf(out,
		"</tbody></table></div>\n<p class=\"quiet\">Savings are upper bounds.</p>\n"
		"<script>\n%s</script>\n</html>\n",
		page_js);
}
