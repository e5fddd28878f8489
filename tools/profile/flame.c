// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "escape.h"
#include "flame.h"

/* Boxes under a two-thousandth of the width are left out, which bounds the page's size. */
#define RESOLUTION 2000
/* Browsers flatten elements that are nested more than 512 deep, and a box takes two. */
#define MAX_LEVELS 200
#define MAX_BOXES (2 * MAX_NODES)

/* The recording tells call instructions apart; a box joins those of one function. */
struct box {
	uint64_t calls;
	uint32_t parent, child, sibling;
	uint32_t label : 30; /* a function, or a call */
	uint32_t is_call : 1;
	uint32_t is_runtime : 1;
};

struct flame {
	const struct report *report;
	struct box *boxes;
	size_t count;
	struct index by_parent;
	bool *recommended; /* by function */
};

static uint32_t box_on(struct flame *flame, struct box box)
{
	uint64_t key = (uint64_t)box.parent << 32 | (uint64_t)box.is_call << 31 | box.label;
	uint32_t id = index_get(&flame->by_parent, key);

	if (id || flame->count == MAX_BOXES)
		return id ?: box.parent;
	id = flame->count;
	*append(flame->boxes, flame->count) = box;
	index_add(&flame->by_parent, key, id);
	return id;
}

/* Parents come before their children, among both nodes and boxes. */
static void stack_boxes(struct flame *flame)
{
	const struct recording *recording = flame->report->recording;
	uint32_t *box_of = xcalloc(recording->node_count, sizeof(*box_of));

	append(flame->boxes, flame->count)->calls = 0;
	for (size_t i = 1; i < recording->node_count; i++) {
		const struct node *node = &recording->nodes[i];
		const struct source_frame *frame;
		uint32_t id = box_of[node->parent];

		if (node->is_leaf) {
			id = box_on(flame, (struct box){ .parent = id,
							 .label = node->label,
							 .is_call = true });
			flame->boxes[id].calls += node->calls;
			continue;
		}
		frame = &flame->report->source.frames[node->label];
		for (size_t j = 0; j < frame->place_count; j++)
			id = box_on(flame, (struct box){ .parent = id,
							 .label = frame->places[j].function,
							 .is_runtime = frame->is_runtime });
		box_of[i] = id;
	}
	free(box_of);

	for (size_t i = flame->count - 1; i; i--) {
		struct box *box = &flame->boxes[i], *parent = &flame->boxes[box->parent];

		parent->calls += box->calls;
		box->sibling = parent->child;
		parent->child = i;
	}
}

static void put_bar(FILE *out, const struct flame *flame, const struct box *box)
{
	const char *name = "all system calls", *kind = "runtime";
	const struct function *function = NULL;
	char buffer[CALL_NAME_SIZE];

	if (box->is_call) {
		name = call_name(box->label, buffer);
		kind = "call";
	} else if (box != flame->boxes) {
		function = &flame->report->source.functions[box->label];
		name = function->name;
		if (!box->is_runtime)
			kind = flame->recommended[box->label] ? "recommended" : "program";
	}

	fprintf(out, "<button class=\"%s\" title=\"", kind);
	put_html(out, name);
	if (function && function->file) {
		fputs(" at ", out);
		put_html(out, function->file);
		fprintf(out, ":%d", function->line);
	}
	fprintf(out, ": %s calls, %.1f%%\">", format_count(box->calls).text,
		100.0 * (double)box->calls / (double)flame->boxes->calls);
	put_html(out, name);
	fputs("</button>", out);
}

static void put_box(FILE *out, const struct flame *flame, const struct box *box, int level)
{
	fprintf(out, "<div class=\"box\" style=\"width:%.3f%%\">",
		100.0 * (double)box->calls / (double)flame->boxes[box->parent].calls);
	put_bar(out, flame, box);
	fputs("<div>", out);
	for (uint32_t id = box->child; id && level < MAX_LEVELS; id = flame->boxes[id].sibling) {
		if (flame->boxes[id].calls * RESOLUTION >= flame->boxes->calls)
			put_box(out, flame, &flame->boxes[id], level + 1);
	}
	fputs("</div></div>\n", out);
}

void write_flame(FILE *out, const struct report *report)
{
	struct flame flame = { .report = report };

	flame.recommended = xcalloc(report->source.function_count, sizeof(*flame.recommended));
	for (size_t i = 0; i < report->candidates.count; i++) {
		const struct candidate *candidate = &report->candidates.all[i];

		flame.recommended[candidate->function - report->source.functions] =
			candidate->recommended;
	}
	stack_boxes(&flame);
	if (flame.boxes->calls)
		put_box(out, &flame, flame.boxes, 0);
	index_free(&flame.by_parent);
	free(flame.boxes);
	free(flame.recommended);
}
