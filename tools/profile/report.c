// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "report.h"

struct figure format_count(uint64_t count)
{
	struct figure figure = {};
	char digits[24], *to = figure.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return figure;
}

struct figure format_time(double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct figure figure;
	size_t unit = 0;

	for (; ns >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		ns /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", unit && ns < 100, ns, units[unit]);
	return figure;
}

double report_percent(const struct report *report, double ns)
{
	return 100 * ns / report->cpu_ns;
}

static void add_warning(struct report *report, const char *kind, char *message)
{
	*append(report->warnings, report->warning_count) = (struct warning){ kind, message };
}

/* Speaks once of each object, and only where the lack hides a function that matters. */
static void warn_of_objects(struct report *report)
{
	bool warned[MAX_OBJECTS + 1] = {};

	for (size_t i = 0; i < report->candidates.count; i++) {
		const struct candidate *candidate = &report->candidates.all[i];
		const struct function *function = candidate->function;
		const struct object *object = function->object;

		if (!object || function->file || warned[object->id] ||
		    (candidate->is_runtime && object->fd >= 0) ||
		    !candidate_is_notable(&report->candidates, candidate))
			continue;
		warned[object->id] = true;
		if (object->fd < 0)
			add_warning(
				report, "unreadable",
				xprintf("%s was deleted or replaced, or cannot be read, so its functions are unknown: keep it in place during the run",
					object->path));
		else if (!function->is_named)
			add_warning(
				report, "stripped",
				xprintf("%s is stripped, so its functions appear as addresses: build it with -g, or install its debug symbols",
					object->path));
		else
			add_warning(
				report, "no-debug-info",
				xprintf("%s has no debug information, so files, lines and inlined functions are missing: build it with -g",
					object->path));
	}
}

/* Returns an object in which a busy function's callers, and so its loop, may have been missed. */
static const struct object *find_blind_spot(const struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++) {
		const struct candidate *candidate = &candidates->all[i];
		const struct object *object = candidate->function->object;

		if (object && object->lacks_tables && !candidate->is_runtime &&
		    candidate->mechanism == MECHANISM_NONE &&
		    candidate_is_notable(candidates, candidate))
			return object;
	}
	return NULL;
}

static void warn_of_blind_spot(struct report *report)
{
	const struct object *object = find_blind_spot(&report->candidates);

	if (object)
		add_warning(
			report, "no-unwind-tables",
			xprintf("%s lacks unwind tables, so callers and their loops are missed unless it keeps frame pointers: build it with -g",
				object->path));
}

static void warn_of_losses(struct report *report)
{
	const struct recording *recording = report->recording;
	const struct totals *totals = &recording->totals;

	if (totals->lost_samples || report->unattributed_calls)
		add_warning(
			report, "lost-events",
			xprintf("%s stack samples were lost, and %s of %s calls belong to no function: if that is many, give the profiler more CPU time",
				format_count(totals->lost_samples).text,
				format_count(report->unattributed_calls).text,
				format_count(totals->calls).text));
	if (totals->lost_tasks)
		add_warning(
			report, "lost-tasks",
			xprintf("the kernel was short of memory to follow a thread or process %s times, so some calls are not counted",
				format_count(totals->lost_tasks).text));
	if (recording->objects.overflowed || recording->frames.overflowed ||
	    recording->stacks_shortened)
		add_warning(
			report, "limit",
			xprintf("the run exceeded %d files, %d call instructions or %d stack nodes, so some stacks are incomplete: profile a smaller part of it",
				MAX_OBJECTS, MAX_FRAMES, CROWDED_NODES));
}

static char *summarize(const struct report *report)
{
	const struct recording *recording = report->recording;
	const struct totals *totals = &recording->totals;

	return xprintf(
		"%s system call%s by %s thread%s in %s process%s, in %s of CPU time over %s.\n"
		"Entering and leaving the kernel costs %s on this machine.",
		format_count(totals->calls).text, totals->calls == 1 ? "" : "s",
		format_count(totals->threads).text, totals->threads == 1 ? "" : "s",
		format_count(totals->processes).text, totals->processes == 1 ? "" : "es",
		format_time(report->cpu_ns).text, format_time((double)recording->elapsed_ns).text,
		format_time(recording->transition_ns).text);
}

static char *conclude(const struct report *report)
{
	const struct candidates *candidates = &report->candidates;
	const bool *worthwhile = candidates->is_worthwhile;
	double all_ns = 0;

	if (!report->recording->totals.calls)
		return xprintf("No system calls were seen, so there is nothing to save.");
	if (candidates->possible_ns)
		return xprintf("Worth trying: %s could save up to %s, %.1f%% of the CPU time.",
			       !worthwhile[MECHANISM_BYPASS]  ? "AnyCall" :
			       !worthwhile[MECHANISM_ANYCALL] ? "bypass" :
								"AnyCall and bypass",
			       format_time(candidates->possible_ns).text,
			       report_percent(report, candidates->possible_ns));
	if (report->unattributed_calls > candidates->attributed_calls)
		return xprintf("No verdict: most of the calls could not be traced to a function.");
	if (find_blind_spot(candidates))
		return xprintf("No verdict: the callers of a busy function may have been missed.");

	for (size_t i = 0; i < candidates->count; i++)
		all_ns += candidates->all[i].saving_ns;
	if (report_percent(report, all_ns) >= WORTHWHILE_PERCENT)
		return xprintf(
			"Not worth it: the saving of %s at most is too short or too scattered to repay the set-up.",
			format_time(all_ns).text);
	return xprintf(
		"The saving is under %d%%, not worth it: at most %s, %.1f%% of the CPU time.",
		WORTHWHILE_PERCENT, format_time(all_ns).text, report_percent(report, all_ns));
}

void report_build(struct report *report, struct recording *recording, const struct target *target,
		  int exit_status)
{
	const struct totals *totals = &recording->totals;
	double calls = (double)totals->calls;

	*report = (struct report){ .recording = recording,
				   .target = target,
				   .exit_status = exit_status };
	/* However wrong the probe's cost is, the calls cannot have taken less than this. */
	report->cpu_ns = MAX((double)totals->cpu_ns - calls * recording->probe_ns,
			     MAX(calls * recording->transition_ns, 1));

	source_resolve(&report->source, recording);
	candidates_find(&report->candidates, recording, &report->source, report->cpu_ns);
	if (totals->calls > report->candidates.attributed_calls)
		report->unattributed_calls = totals->calls - report->candidates.attributed_calls;
	report->summary = summarize(report);
	report->verdict = conclude(report);
	warn_of_objects(report);
	warn_of_blind_spot(report);
	warn_of_losses(report);
}

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->warning_count; i++)
		free(report->warnings[i].message);
	free(report->warnings);
	free(report->summary);
	free(report->verdict);
	candidates_free(&report->candidates);
	source_free(&report->source);
}
