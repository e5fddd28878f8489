// SPDX-License-Identifier: MIT
#include "top.h"

#include <stdlib.h>
#include <string.h>

#include "../walk/util.h"

static int by_rank(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->amount != b->amount)
		return a->amount > b->amount ? -1 : 1;
	return (a->serial > b->serial) - (a->serial < b->serial);
}

void top_sort(struct top *top)
{
	if (top->count)
		qsort(top->entries, top->count, sizeof(struct entry), by_rank);
	while (top->count > top->limit)
		free((char *)top->entries[--top->count].path);
}

/* Collects up to twice the limit, then drops the lower half. */
void top_offer(struct top *top, const struct entry *entry)
{
	bool sorted_before = top->offers++ > 2 * top->limit;
	struct entry *copy;

	if (sorted_before && entry->amount <= top->entries[top->limit - 1].amount)
		return;
	if (top->count == 2 * top->limit)
		top_sort(top);
	if (top->count == top->capacity) {
		top->capacity = 2 * top->capacity + 16;
		top->entries = must(reallocarray(top->entries, top->capacity, sizeof(*entry)));
	}
	copy = &top->entries[top->count++];
	*copy = *entry;
	copy->path = must(strdup(entry->path));
	copy->serial = top->offers;
}

void top_destroy(struct top *top)
{
	while (top->count)
		free((char *)top->entries[--top->count].path);
	free(top->entries);
}
