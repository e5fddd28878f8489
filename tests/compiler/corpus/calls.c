// SPDX-License-Identifier: MIT
#include <alloca.h>

#include "corpus.h"

struct pair {
	long first, second;
};

struct floats {
	double x, y;
};

struct large {
	char name[37];
	long values[9];
};

struct bits {
	unsigned int low : 3;
	int middle : 18;
	uint64_t high : 43;
	unsigned int odd : 31, odder : 29, oddest : 27;
} __attribute__((packed));

static struct large changed(struct large value, int index)
{
	value.values[index % 9] += index;
	value.name[index % 37] = 'x';
	return index ? changed(value, index - 1) : value;
}

ANYCALL struct large by_value(struct large value, struct pair pair, struct bits bits)
{
	struct large result = changed(value, 20);

	bits.middle -= 70000;
	bits.high += bits.low;
	bits.odder = bits.odd + bits.oddest + bits.middle;
	result.values[2] = bits.odder;
	result.values[0] += value.values[1] + pair.first * pair.second + bits.middle + bits.high;
	return result;
}

ANYCALL struct pair many(char a, short b, int c, long d, _Bool e, unsigned char f, long g, int h,
			 const char *i, __int128 j, struct pair k)
{
	return (struct pair){ a + b + c + d + e + f + g + h + *i, (long)(j >> 60) + k.second };
}

ANYCALL struct floats swapped(struct floats value)
{
	return (struct floats){ value.y, value.x };
}

ANYCALL long ackermann(long m, long n)
{
	return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

static long plus(long a, long b)
{
	return a + b;
}

static long times(long a, long b)
{
	return a * b;
}

static long (*operations[])(long, long) = { plus, times, ackermann };

ANYCALL long apply(long (*extra)(long, long), int rounds)
{
	long total = extra == plus;

	for (int i = 0; i < rounds; i++)
		total += operations[i % COUNT(operations)](i % 3, i % 5) + extra(i, 3);
	return total;
}

ANYCALL uint64_t variable_arrays(int rounds)
{
	_Alignas(256) char aligned[10];
	uint64_t hash = (uintptr_t)aligned % 256;
	char *kept = alloca(rounds);

	memset(kept, 7, rounds);
	for (int size = 1; size < rounds; size++) {
		int array[size];

		for (int i = 0; i < size; i++)
			array[i] = i * size;
		hash = mix(hash, array[hash % size] + kept[size]);
	}
	return hash;
}

ANYCALL int states(const char *text)
{
	int total = 0;

	if (*text == 'a')
		goto inside;
	while (*text) {
		switch (*text) {
		case 'a' ... 'f':
			total += 3;
			/* fallthrough */
		case 'x':
			total *= 2;
			break;
		case ' ':
			text++;
			continue;
		case '!':
			return total;
		default:
			total ^= *text;
		}
inside:
		text++;
	}
	return -total;
}

int main(int argc, char **argv)
{
	struct large large = { "large", { 1, 2, argc } };
	struct large result =
		by_value(large, (struct pair){ 3, 4 }, (struct bits){ 5, -6, 7, 8, 9, argc });
	struct pair pair =
		many(-1, -2, 3, 4, 1, 250, 7, 8, "i", (__int128)argc << 70, (struct pair){ 9, 10 });

	(void)argv;
	printf("%.37s %ld %ld %ld\n", result.name, result.values[0], result.values[2],
	       large.values[0]);
	printf("%ld %ld %g\n", pair.first, pair.second, swapped((struct floats){ 1.5, argc }).x);
	SHOW(ackermann(2, 20 * argc));
	SHOW(apply(plus, 50 * argc));
	SHOW(variable_arrays(300 * argc));
	SHOW(states("abc xyz def") + states("hello, ax!"));
}
