// SPDX-License-Identifier: MIT
/*
 * The window's allocator: a free list for each size, over a pointer that only rises.
 *
 * It is lock-free, because stacks are allocated in signal handlers. Its state lies in the
 * window and each block names its heap, so any copy of this code can free any block, even
 * after the library that allocated it has been unloaded.
 */
#include <stdlib.h>

#include "runtime.h"

#define SMALLEST_SHIFT 5
#define STEPS 4 /* sizes for each power of two */
#define NR_SIZES (STEPS * (26 - SMALLEST_SHIFT))
#define SHARE_STEP (64UL << 10)

struct heap {
	size_t top;
	size_t live;
	/* A block's offset, below a count of changes that keeps a stale swap from succeeding. */
	uint64_t free[NR_SIZES];
};

struct header {
	struct heap *heap; /* NULL if the block is malloc()'s */
	uint32_t size_index;
	uint32_t next;
};

static struct heap *own;
static size_t limit;
static bool (*share_window)(size_t size);

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & -unit;
}

static size_t size_of(unsigned int index)
{
	size_t power = 1UL << (SMALLEST_SHIFT + index / STEPS);

	return round_up(power + index % STEPS * (power / STEPS), sizeof(struct header));
}

static unsigned int index_of(size_t size)
{
	unsigned int index = STEPS * (63 - __builtin_clzl(size | size_of(0)) - SMALLEST_SHIFT);

	while (size_of(index) < size)
		index++;
	return index;
}

static struct header *header_at(struct heap *heap, uint32_t offset)
{
	return (struct header *)(((uintptr_t)heap & -ANYCALL_WINDOW_SIZE) + offset);
}

static bool replace_head(uint64_t *list, uint64_t *head, uint32_t offset)
{
	uint64_t changed = ((*head >> 32) + 1) << 32 | offset;

	return __atomic_compare_exchange_n(list, head, changed, true, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

static struct header *reuse(unsigned int index)
{
	uint64_t head = __atomic_load_n(&own->free[index], __ATOMIC_ACQUIRE);

	while ((uint32_t)head) {
		struct header *header = header_at(own, head);

		if (replace_head(&own->free[index], &head, relaxed_load(header->next)))
			return header;
	}
	return NULL;
}

static struct header *carve(size_t size)
{
	size_t start = relaxed_load(own->top), end;

	do {
		end = start + size;
		if (end > limit)
			return NULL;
	} while (!__atomic_compare_exchange_n(&own->top, &start, end, true, __ATOMIC_SEQ_CST,
					      __ATOMIC_RELAXED));

	if (share_window(round_up(end, SHARE_STEP)))
		return header_at(own, start);
	__atomic_compare_exchange_n(&own->top, &end, start, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_RELAXED);
	return NULL;
}

void anycall_heap_start(char *window, size_t reserved, size_t budget, bool (*share)(size_t))
{
	size_t start = round_up(reserved, sizeof(struct header));

	own = (struct heap *)(window + start);
	own->top = start + round_up(sizeof(*own), sizeof(struct header));
	/* Programs add small offsets to an address that they have found to be in the window. */
	limit = ANYCALL_WINDOW_SIZE - ANYCALL_WINDOW_SLACK;
	if (budget < limit)
		limit = budget & -SHARE_STEP;
	share_window = share;
}

bool anycall_heap_stop(void)
{
	if (!own || relaxed_load(own->live))
		return false;
	own = NULL;
	return true;
}

size_t anycall_heap_extent(void)
{
	return round_up(__atomic_load_n(&own->top, __ATOMIC_SEQ_CST), SHARE_STEP);
}

void *anycall_heap_allocate(size_t size)
{
	struct header *header;
	unsigned int index;

	if (!own || size > size_of(NR_SIZES - 1) - sizeof(*header))
		return NULL;
	index = index_of(size + sizeof(*header));
	header = reuse(index) ?: carve(size_of(index));
	if (!header)
		return NULL;
	header->heap = own;
	header->size_index = index;
	__atomic_add_fetch(&own->live, 1, __ATOMIC_RELAXED);
	return header + 1;
}

void *anycall_malloc(size_t size)
{
	void *block = anycall_heap_allocate(size);
	struct header *header;

	if (block)
		return block;
	header = malloc(size > PTRDIFF_MAX ? size : size + sizeof(*header));
	if (!header)
		return NULL;
	header->heap = NULL;
	return header + 1;
}

void anycall_free(void *block)
{
	struct header *header;
	struct heap *heap;
	uint64_t *list, head;

	if (!block)
		return;
	header = (struct header *)block - 1;
	heap = header->heap;
	if (!heap) {
		free(header);
		return;
	}
	list = &heap->free[header->size_index];
	head = relaxed_load(*list);
	do
		relaxed_store(header->next, (uint32_t)head);
	while (!replace_head(list, &head, (uintptr_t)header % ANYCALL_WINDOW_SIZE));
	__atomic_sub_fetch(&heap->live, 1, __ATOMIC_RELAXED);
}
