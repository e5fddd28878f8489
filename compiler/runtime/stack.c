// SPDX-License-Identifier: MIT
/*
 * Stacks for the machines' frames. Each call in progress has one, since a signal handler, a
 * callback or another coroutine may start a second. A stack is a chain of chunks, so that a
 * shallow call pins little memory.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "runtime.h"

#define FIRST_CHUNK (30UL << 10)
#define STACK_MAX (512UL << 20)

static __thread struct anycall_stack *stacks;
static pthread_key_t cleanup;
static bool have_cleanup;

/* What a native stack overflow would come to. */
static _Noreturn void overflow(void)
{
	raise(SIGSEGV);
	signal(SIGSEGV, SIG_DFL);
	raise(SIGSEGV);
	__builtin_trap();
}

static void *allocate(size_t size, bool *mapped)
{
	void *memory = *mapped ? NULL : anycall_heap_allocate(size);

	if (memory)
		return memory;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		overflow();
	*mapped = true;
	return memory;
}

static void deallocate(void *memory, size_t size, bool mapped)
{
	if (mapped)
		munmap(memory, size);
	else
		anycall_free(memory);
}

void anycall_stack_grow(struct anycall_stack *stack, struct anycall_chunk *chunk, size_t size)
{
	size_t wanted = stack->size ? 2 * stack->size : FIRST_CHUNK;
	struct anycall_chunk *added;
	char *start;

	if (size > STACK_MAX || stack->size > STACK_MAX)
		overflow();
	if (wanted < size)
		wanted = (size + FIRST_CHUNK) & -ANYCALL_FRAME_ALIGN;
	start = allocate(wanted + sizeof(*added), &stack->outside);
	added = (struct anycall_chunk *)(start + wanted);
	*added = (struct anycall_chunk){ chunk->next, wanted, stack->outside };
	chunk->next = (struct anycall_span){ (uintptr_t)start, (uintptr_t)added };
	stack->size += wanted;
}

static void destroy(struct anycall_stack *stack)
{
	struct anycall_span span = stack->root.next;

	while (span.start) {
		struct anycall_chunk chunk = *(struct anycall_chunk *)span.limit;

		deallocate((void *)span.start, chunk.size + sizeof(chunk), chunk.mapped);
		span = chunk.next;
	}
	deallocate(stack, stack->root.size, stack->root.mapped);
}

static void destroy_all(void *unused)
{
	(void)unused;
	while (stacks) {
		struct anycall_stack *stack = stacks;

		stacks = stack->next;
		destroy(stack);
	}
}

static struct anycall_stack *create(const void *owner)
{
	size_t size = sizeof(*stacks) + anycall_program->nr_thread_addresses * sizeof(uint64_t);
	bool mapped = false;
	struct anycall_stack *stack = allocate(size, &mapped);

	*stack = (struct anycall_stack){
		.root = { .size = size, .mapped = mapped },
		.next = stacks,
		.owner = owner,
		.outside = mapped,
	};
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	stacks = stack;
	anycall_program->fill_thread_addresses(stack->thread_addresses);
	if (have_cleanup)
		pthread_setspecific(cleanup, stack);
	return stack;
}

struct anycall_stack *anycall_stack_claim(const void *owner)
{
	for (struct anycall_stack *stack = stacks; stack; stack = stack->next) {
		/* Two live calls cannot share a native frame, so longjmp() has left the old one. */
		if (!stack->owner || stack->owner == owner) {
			stack->owner = owner;
			__atomic_signal_fence(__ATOMIC_SEQ_CST);
			return stack;
		}
	}
	return create(owner);
}

void anycall_stack_release(struct anycall_stack *stack)
{
	struct anycall_stack **link = &stacks;

	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!stack->outside) {
		stack->owner = NULL;
		return;
	}
	/* The next call may fit in the window. */
	while (*link && *link != stack)
		link = &(*link)->next;
	if (*link) {
		*link = stack->next;
		destroy(stack);
	}
}

void anycall_stacks_start(void)
{
	have_cleanup = pthread_key_create(&cleanup, destroy_all) == 0;
}

void anycall_stacks_stop(void)
{
	if (have_cleanup)
		pthread_key_delete(cleanup);
	have_cleanup = false;
	/* exit() may have been called from a marked function, whose locals are still in use. */
	for (struct anycall_stack *stack = stacks; stack; stack = stack->next)
		if (stack->owner)
			return;
	destroy_all(NULL);
}
