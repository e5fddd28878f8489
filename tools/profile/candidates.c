// SPDX-License-Identifier: MIT
/*
 * AnyCall saves one transition for each call that continues a burst, and bypass one for each
 * call that it answers. What the mechanisms themselves cost is not taken off, so the savings
 * are upper bounds: "not worth it" can be trusted, and the opposite calls for a measurement.
 */
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "candidates.h"

/* Below these, a function does not repay its loading, or is not worth the user's attention. */
#define MIN_ENTRIES_SAVED 1000
#define MIN_PERCENT 0.5
#define MIN_NOTABLE_CALLS 100
/* Leaves room for the odd brk() under malloc(). */
#define MAX_OFF_LIST_PERCENT 1
/* readdir() is two frames deep. stdio is deeper, and stays in user space. */
#define MAX_WRAPPER_DEPTH 2

/* One stack, with inlined functions spelled out, innermost first. */
struct path {
	const struct place *places[4 * MAX_DEPTH];
	bool is_runtime[4 * MAX_DEPTH];
	size_t count;
	size_t own; /* the first place that is not in the runtime, or count */
	size_t runtime_depth; /* the places before that, not counting the vDSO's */
};

struct finder {
	struct candidates *candidates;
	const struct recording *recording;
	const struct source *source;
	struct index by_function, by_site;
};

static const struct function *function_of(const struct finder *finder, const struct place *place)
{
	return &finder->source->functions[place->function];
}

static void trace_path(const struct finder *finder, const struct node *leaf, struct path *path)
{
	const struct node *nodes = finder->recording->nodes;

	path->count = 0;
	for (uint32_t id = leaf->parent; id; id = nodes[id].parent) {
		const struct source_frame *frame = &finder->source->frames[nodes[id].label];

		for (size_t i = frame->place_count;
		     i-- && path->count < ARRAY_SIZE(path->places);) {
			path->is_runtime[path->count] = frame->is_runtime;
			path->places[path->count++] = &frame->places[i];
		}
	}
	path->runtime_depth = 0;
	for (path->own = 0; path->own < path->count && path->is_runtime[path->own]; path->own++)
		path->runtime_depth +=
			!function_of(finder, path->places[path->own])->object->is_vdso;
}

static bool recurses(const struct path *path, size_t at)
{
	for (size_t i = at + 1; i < path->count && !path->is_runtime[i]; i++) {
		if (path->places[i]->function == path->places[at]->function)
			return true;
	}
	return false;
}

/* Returns the place that holds the loop, or path->count. A callback's caller is out of reach. */
static size_t find_holder(const struct path *path, uint32_t call)
{
	size_t helper = path->count;

	for (size_t i = path->own; i < path->count && !path->is_runtime[i]; i++) {
		enum loop_kind loop = path->places[i]->loop;

		if (loop == LOOP_REMAINDER && call_is_transfer(call) && helper == path->count)
			helper = i;
		else if (loop != LOOP_NONE || recurses(path, i))
			return i;
	}
	return helper;
}

static struct candidate *candidate_at(struct finder *finder, const struct place *place)
{
	struct candidates *candidates = finder->candidates;
	uint32_t id = index_get(&finder->by_function, place->function);

	if (!id) {
		append(candidates->all, candidates->count)->function = function_of(finder, place);
		id = candidates->count;
		index_add(&finder->by_function, place->function, id);
	}
	return &candidates->all[id - 1];
}

static void add_site(struct finder *finder, struct candidate *candidate, struct call_site site)
{
	uint64_t key = (uint64_t)site.place->function << 44 ^ (uint64_t)site.call << 32 ^
		       (uint32_t)site.place->line;
	uint32_t id;

	key = hash_string(hash_string(key, site.place->file), site.through);
	id = index_get(&finder->by_site, key);
	if (id) {
		candidate->sites[id - 1].calls += site.calls;
	} else {
		*append(candidate->sites, candidate->site_count) = site;
		index_add(&finder->by_site, key, candidate->site_count);
	}
}

/* The compiler can move only the code that it compiles, and libc's thin wrappers. */
static bool passes_library(const struct finder *finder, const struct path *path, size_t holder)
{
	for (size_t i = path->own; i < holder; i++) {
		if (function_of(finder, path->places[i])->object !=
		    function_of(finder, path->places[holder])->object)
			return true;
	}
	return path->runtime_depth > MAX_WRAPPER_DEPTH;
}

/* A preloaded library sees only calls to the shared libc's function of that name. */
static bool can_bypass(const struct finder *finder, const struct path *path, uint32_t call)
{
	const struct function *entry;

	if (!call_has_bypass(call) || path->runtime_depth != 1)
		return false;
	entry = function_of(finder, path->places[path->own - 1]);
	return entry->object->is_runtime && strcmp(entry->name, "syscall") != 0;
}

static void credit(struct finder *finder, const struct node *leaf)
{
	struct call_site site = { .call = leaf->label, .calls = leaf->calls };
	struct candidate *candidate;
	size_t holder, at;
	struct path path;

	trace_path(finder, leaf, &path);
	if (!path.count)
		return;
	at = holder = find_holder(&path, site.call);
	if (holder == path.count)
		at = path.own < path.count ? path.own : path.count - 1;

	site.place = path.places[at];
	site.through = at ? function_of(finder, path.places[at - 1])->name : NULL;
	candidate = candidate_at(finder, site.place);
	candidate->is_runtime = path.is_runtime[at];
	add_site(finder, candidate, site);
	finder->candidates->attributed_calls += leaf->calls;
	candidate->calls += leaf->calls;
	candidate->bursts += leaf->calls - leaf->chained;

	if (!call_is_allowed(site.call))
		candidate->off_list += leaf->calls;
	else if (holder == path.count)
		candidate->unlooped += leaf->calls;
	else if (passes_library(finder, &path, holder))
		candidate->in_library += leaf->calls;
	else
		candidate->entries_saved[MECHANISM_ANYCALL] += leaf->chained;
	if (can_bypass(finder, &path, site.call))
		candidate->entries_saved[MECHANISM_BYPASS] += leaf->calls;
}

static bool leaves_allowlist(const struct candidate *candidate)
{
	return candidate->off_list * 100 > candidate->calls * MAX_OFF_LIST_PERCENT;
}

/* A stray getpid(), or two calls that happen to be close, say nothing about the function. */
static uint64_t significant(const struct candidate *candidate, enum mechanism mechanism)
{
	uint64_t saved = candidate->entries_saved[mechanism];

	return saved >= MIN_ENTRIES_SAVED || saved * 2 >= candidate->calls ? saved : 0;
}

/* Bypass wins a near tie, since it needs no rebuild and no module. */
static enum mechanism choose(const struct candidate *candidate)
{
	uint64_t anycall = significant(candidate, MECHANISM_ANYCALL);
	uint64_t bypass = significant(candidate, MECHANISM_BYPASS);

	if (leaves_allowlist(candidate))
		anycall = 0;
	if (bypass && bypass * 10 >= anycall * 9)
		return MECHANISM_BYPASS;
	return anycall ? MECHANISM_ANYCALL : MECHANISM_NONE;
}

static char *explain_none(const struct candidate *candidate)
{
	char name[CALL_NAME_SIZE];

	if (candidate->is_runtime)
		return xprintf("part of the C library or the loader");
	if (!candidate->function->object)
		return xprintf("generated code, which is in no file");
	for (size_t i = 0; leaves_allowlist(candidate) && i < candidate->site_count; i++) {
		if (!call_is_allowed(candidate->sites[i].call))
			return xprintf("%s is not on the allowlist",
				       call_name(candidate->sites[i].call, name));
	}
	if (candidate->unlooped * 2 > candidate->calls)
		return xprintf("no loop was found around the calls");
	if (candidate->in_library * 2 > candidate->calls)
		return xprintf("the calls are made inside a library, which stays in user space");
	return xprintf("the calls are too far apart");
}

static bool matters(const struct candidate *candidate, double cpu_ns)
{
	return candidate->entries_saved[candidate->mechanism] >= MIN_ENTRIES_SAVED &&
	       candidate->saving_ns * 100 >= MIN_PERCENT * cpu_ns;
}

static void judge(const struct candidates *candidates, struct candidate *candidate, double cpu_ns)
{
	if (candidate->mechanism == MECHANISM_NONE) {
		candidate->reason = explain_none(candidate);
	} else if (!matters(candidate, cpu_ns) ||
		   !candidates->is_worthwhile[candidate->mechanism]) {
		candidate->reason = xprintf("the saving is too small");
	} else if (candidate->mechanism == MECHANISM_BYPASS) {
		candidate->recommended = true;
		candidate->reason = xprintf("run the program under \"anycall bypass\"");
	} else if (candidate->function->is_named) {
		candidate->recommended = true;
		candidate->reason = xprintf("mark it ANYCALL and build with anycall-cc");
	} else {
		candidate->reason = xprintf("it has no name: profile a build that is not stripped");
	}
}

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

static int compare_sites(const void *left, const void *right)
{
	const struct call_site *a = left, *b = right;

	if (a->calls != b->calls)
		return DESCENDING(a->calls, b->calls);
	return a->place->line - b->place->line ?: (int)a->call - (int)b->call;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->saving_ns != b->saving_ns)
		return DESCENDING(a->saving_ns, b->saving_ns);
	return DESCENDING(a->calls, b->calls) ?: strcmp(a->function->name, b->function->name);
}

static void rank(struct candidates *candidates, double transition_ns, double cpu_ns)
{
	struct candidate *end = candidates->all + candidates->count;
	double savings[MECHANISM_COUNT] = {};

	for (struct candidate *c = candidates->all; c < end; c++) {
		qsort(c->sites, c->site_count, sizeof(*c->sites), compare_sites);
		c->bursts = c->bursts ?: 1;
		c->mechanism = choose(c);
		c->saving_ns = (double)c->entries_saved[c->mechanism] * transition_ns;
		if (matters(c, cpu_ns))
			savings[c->mechanism] += c->saving_ns;
	}
	for (int i = MECHANISM_ANYCALL; i < MECHANISM_COUNT; i++) {
		candidates->is_worthwhile[i] = savings[i] * 100 >= WORTHWHILE_PERCENT * cpu_ns;
		candidates->possible_ns += candidates->is_worthwhile[i] ? savings[i] : 0;
	}
	for (struct candidate *c = candidates->all; c < end; c++)
		judge(candidates, c, cpu_ns);
	qsort(candidates->all, candidates->count, sizeof(*candidates->all), compare_candidates);
}

void candidates_find(struct candidates *candidates, const struct recording *recording,
		     const struct source *source, double cpu_ns)
{
	struct finder finder = { .candidates = candidates,
				 .recording = recording,
				 .source = source };

	for (size_t i = 0; i < recording->node_count; i++) {
		if (recording->nodes[i].calls)
			credit(&finder, &recording->nodes[i]);
	}
	index_free(&finder.by_function);
	index_free(&finder.by_site);
	if (candidates->count)
		rank(candidates, recording->transition_ns, cpu_ns);
}

void candidates_free(struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++) {
		free(candidates->all[i].sites);
		free(candidates->all[i].reason);
	}
	free(candidates->all);
}

bool candidate_is_notable(const struct candidates *candidates, const struct candidate *candidate)
{
	return candidate->recommended || (candidate->calls >= MIN_NOTABLE_CALLS &&
					  candidate->calls * 100 >= candidates->attributed_calls);
}

const char *mechanism_name(enum mechanism mechanism)
{
	static const char *const names[] = { "none", "anycall", "bypass" };

	return names[mechanism];
}
