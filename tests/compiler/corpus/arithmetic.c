// SPDX-License-Identifier: MIT
#include "corpus.h"

typedef unsigned __int128 wide;

static uint64_t fold(uint64_t hash, wide value)
{
	return mix(mix(hash, value), value >> 64);
}

static uint64_t divisions(uint64_t hash, int64_t a, int64_t b)
{
	if (b && b != -1)
		hash = mix(mix(hash, a / b), a % b);
	if ((int32_t)b && (int32_t)b != -1)
		hash = mix(mix(hash, (int32_t)a / (int32_t)b), (int32_t)a % (int32_t)b);
	if ((int8_t)b)
		hash = mix(hash, (int8_t)a / (int8_t)b + (uint16_t)a % (uint8_t)b);
	return mix(hash, a / 7 + a % -10 + (uint64_t)a / 1000003 + (int32_t)a / 16);
}

static uint64_t wide_ones(uint64_t hash, uint64_t a, uint64_t b, uint64_t c)
{
	wide x = (wide)a * b + c, y = (wide)(__int128)(int64_t)c << (a & 63) | 1;

	hash = fold(fold(hash, x), (__int128)(int64_t)a * (int64_t)b);
	hash = fold(fold(hash, x * y), x - y);
	hash = fold(fold(hash, x << (c & 127)), x >> (b & 127));
	hash = fold(hash, (__int128)y >> (b & 127));
	hash = fold(fold(hash, x / y), x % y);
	hash = fold(fold(hash, (__int128)(x >> 1) / (__int128)y), (__int128)y % 1000000007);
	return mix(hash, (x < y) + 2 * ((__int128)x < (__int128)y));
}

static uint64_t builtins(uint64_t hash, uint64_t a, uint64_t b)
{
	int64_t product;
	uint64_t sum;
	int small;

	hash = mix(hash, __builtin_clzll(a | 1) + 64 * __builtin_ctzll(b | 1ULL << 63));
	hash = mix(hash, __builtin_popcountll(a) + 64 * __builtin_ffs((int)b));
	hash = mix(hash, __builtin_parityll(b) + __builtin_bswap64(a) + __builtin_bswap16(b));
	hash = mix(hash, a << (b & 63) | a >> (-b & 63));
	hash = mix(hash, __builtin_mul_overflow((int64_t)a, (int64_t)b, &product));
	hash = mix(hash, __builtin_mul_overflow(a, b, &sum) + product);
	hash = mix(hash, __builtin_mul_overflow((int)a, (int)b, &small) + sum);
	hash = mix(hash, __builtin_add_overflow(a, b, &sum) + small);
	hash = mix(hash, __builtin_sub_overflow((int64_t)a, (int64_t)b, &product) + sum);
	return mix(hash, labs((int64_t)a >> 1) + (a < b ? a : b) + product);
}

ANYCALL uint64_t exercise(uint64_t seed, int rounds)
{
	uint64_t hash = 0;

	while (rounds--) {
		uint64_t a = any_number(&seed), b = any_number(&seed), c = any_number(&seed);

		hash = builtins(wide_ones(divisions(hash, a, b), a, b, c), a, b);
	}
	return hash;
}

ANYCALL uint64_t sum_of_squares(uint64_t n)
{
	uint64_t sum = 0;

	for (uint64_t i = 0; i < n; i++)
		sum += i * i;
	return sum;
}

int main(int argc, char **argv)
{
	(void)argv;
	SHOW(exercise(argc, 500));
	SHOW(sum_of_squares(argc * 1000003UL));
}
