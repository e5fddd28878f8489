// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdatomic.h>

#include "corpus.h"

#define SIZE 1000

struct node {
	struct node *next;
	short value;
};

long global[SIZE];
static long hidden[SIZE];
static __thread long per_thread[SIZE];
static const unsigned char table[] = { 3, 1, 4, 1, 5, 9, 2, 6 };

static const char *name(void)
{
	return "one string";
}

ANYCALL uint64_t stir(long *values, int count)
{
	static int calls;
	uint64_t hash = ++calls;

	for (int i = 0; i < count; i++)
		values[i] = i * table[i % COUNT(table)] + hidden[i] + per_thread[count - 1 - i];
	for (int i = 0; i < count * 8; i++)
		hash += ((unsigned char *)values)[i] == 3;
	for (int i = count; i--;)
		hash = mix(hash, values[i]);
	return hash;
}

ANYCALL uint64_t own_locals(int count)
{
	struct node nodes[50], *head = NULL;
	long values[SIZE];
	uint64_t hash = stir(values, count);

	for (size_t i = 0; i < COUNT(nodes); i++) {
		nodes[i] = (struct node){ head, (short)-values[i] };
		head = &nodes[i];
	}
	for (; head; head = head->next)
		hash = mix(hash, head->value);
	return hash;
}

ANYCALL const char *same_string(void)
{
	return name();
}

ANYCALL uint64_t atomics(_Atomic long *word, _Atomic unsigned char *byte)
{
	_Atomic short local = 5;
	long expected = 1;
	uint64_t hash = atomic_fetch_add(word, 5);

	hash = mix(hash, atomic_compare_exchange_strong(word, &expected, 9));
	hash = mix(hash, atomic_compare_exchange_strong(word, &expected, 11) + expected);
	hash = mix(hash, atomic_fetch_sub(byte, 3) + atomic_fetch_xor(&local, 12));
	hash = mix(hash, atomic_exchange(word, -1) + atomic_fetch_or(byte, 1));
	atomic_thread_fence(memory_order_seq_cst);
	atomic_store(word, local);
	return mix(hash, *word + *byte);
}

ANYCALL int letters(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += isalpha((unsigned char)*text) != 0;
	return count;
}

int main(void)
{
	long on_stack[SIZE], *heap = malloc(sizeof(on_stack));
	long *direct = anycall_malloc(sizeof(on_stack));
	_Atomic unsigned char byte = 1;
	_Atomic long word = 0;

	SHOW(stir(global, SIZE));
	SHOW(stir(hidden, SIZE));
	SHOW(stir(per_thread, SIZE));
	SHOW(stir(on_stack, SIZE));
	SHOW(stir(heap, SIZE));
	SHOW(stir(direct, SIZE));
	SHOW(global[9] + hidden[9] + per_thread[9] + on_stack[9] + heap[9] + direct[9]);
	SHOW(own_locals(SIZE));
	SHOW(same_string() == name());
	SHOW(atomics(&word, &byte));
	SHOW(letters("four, 4 words!"));
	free(heap);
	anycall_free(direct);
}
