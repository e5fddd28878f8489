// SPDX-License-Identifier: MIT
/* Threads allocate and free at random. No two live blocks overlap, and all memory comes back. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"
#include "window.h"

#define THREADS 4
#define SLOTS 64
#define BUDGET (4UL << 20)

static struct anycall_shared_window window;
static size_t shared;
/* Blocks pass between threads through here. Each starts with its size. */
static size_t *slots[SLOTS];
static unsigned long inside, outside;

static bool share(size_t size)
{
	__atomic_fetch_or(&shared, size > BUDGET, __ATOMIC_RELAXED);
	return true;
}

static void check_and_free(size_t *block)
{
	if (block)
		for (size_t i = sizeof(*block); i < *block; i += 61)
			assert(((unsigned char *)block)[i] == (unsigned char)*block);
	anycall_free(block);
}

static void *churn(void *first_seed)
{
	unsigned int seed = (uintptr_t)first_seed;

	for (int i = 0; i < 20000; i++) {
		size_t size = sizeof(size_t) + (rand_r(&seed) % 300000 >> rand_r(&seed) % 18);
		size_t *block = anycall_malloc(size), offset = (char *)block - window.base;

		assert(block && (uintptr_t)block % 16 == 0);
		assert(offset >= ANYCALL_WINDOW_SIZE || offset + size <= anycall_heap_extent());
		__atomic_fetch_add(offset < ANYCALL_WINDOW_SIZE ? &inside : &outside, 1,
				   __ATOMIC_RELAXED);
		memset(block, (int)size, size);
		*block = size;
		check_and_free(__atomic_exchange_n(&slots[rand_r(&seed) % SLOTS], block,
						   __ATOMIC_ACQ_REL));
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];
	int error = anycall_window_reserve(&window);
	bool idle;

	assert(!error);
	anycall_heap_start(window.base, 100, BUDGET, share);
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < SLOTS; i++)
		check_and_free(slots[i]);

	idle = anycall_heap_stop();
	assert(idle && !shared && inside > outside && outside > 0);
	return 0;
}
