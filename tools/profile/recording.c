// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "recording.h"

struct recording *recording_new(void)
{
	struct recording *recording = xcalloc(1, sizeof(*recording));

	frames_init(&recording->frames);
	append(recording->nodes, recording->node_count)->parent = 0;
	return recording;
}

void recording_free(struct recording *recording)
{
	objects_free(&recording->objects);
	spaces_free(&recording->spaces);
	frames_free(&recording->frames);
	index_free(&recording->by_parent);
	free(recording->nodes);
	free(recording);
}

/* Returns 0 if the node would be new, and the tree has @limit nodes. */
static uint32_t child_of(struct recording *recording, uint32_t parent, uint32_t label, bool is_leaf,
			 size_t limit)
{
	uint64_t key = (uint64_t)parent << 33 | (uint64_t)is_leaf << 32 | label;
	uint32_t id = index_get(&recording->by_parent, key);

	if (id || recording->node_count >= limit)
		return id;
	id = recording->node_count;
	*append(recording->nodes, recording->node_count) =
		(struct node){ .parent = parent, .label = label, .is_leaf = is_leaf };
	index_add(&recording->by_parent, key, id);
	return id;
}

static uint32_t leaf_of(struct recording *recording, const uint32_t *stack, size_t depth,
			uint32_t call, size_t limit)
{
	uint32_t node = 0;

	while (depth--) {
		node = child_of(recording, node, stack[depth], false, limit);
		if (!node)
			return 0;
	}
	return child_of(recording, node, call, true, limit);
}

/* Calls without a leaf are dropped here, and show as the shortfall from the kernel's total. */
static void count(struct recording *recording, uint32_t leaf, uint64_t counts)
{
	if (leaf) {
		recording->nodes[leaf].calls += counts % COUNT_CHAINED;
		recording->nodes[leaf].chained += counts / COUNT_CHAINED;
	}
}

static void add_sample(struct recording *recording, const struct sample_record *sample)
{
	const struct space *space = spaces_get(&recording->spaces, sample->key.space);
	size_t slot = sample->site % ARRAY_SIZE(recording->latest);
	uint32_t stack[MAX_DEPTH];
	size_t depth = unwind(&recording->frames, space, sample, stack);
	uint32_t leaf = leaf_of(recording, stack, depth, sample->key.call, CROWDED_NODES);

	if (!leaf) {
		recording->stacks_shortened = true;
		depth = depth < CROWDED_DEPTH ? depth : CROWDED_DEPTH;
		leaf = leaf_of(recording, stack, depth, sample->key.call, MAX_NODES);
	}
	count(recording, leaf, sample->counts);
	recording->latest[slot].site = sample->site;
	recording->latest[slot].leaf = leaf;
}

void recording_add(struct recording *recording, const void *record)
{
	const struct mapping_record *sent = record;
	struct mapping mapping;

	if (*(const uint32_t *)record == RECORD_SAMPLE) {
		add_sample(recording, record);
		return;
	}
	mapping = (struct mapping){ sent->start, sent->end, sent->offset,
				    objects_get(&recording->objects, sent) };
	spaces_map(&recording->spaces, sent->space, &mapping);
}

void recording_add_site(struct recording *recording, const struct site *site)
{
	size_t slot = site->id % ARRAY_SIZE(recording->latest);

	if (recording->latest[slot].site == site->id)
		count(recording, recording->latest[slot].leaf, site->counts);
}
