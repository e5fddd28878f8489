/* SPDX-License-Identifier: MIT */
/*
 * Each program here prints what its marked functions did. The tests compare that between a
 * plain build and each engine.
 */
#ifndef CORPUS_H
#define CORPUS_H

#include <anycall.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static inline uint64_t next_random(uint64_t *state)
{
	return *state = mix(*state, 0x2545f491);
}

/* Mostly small, so that every width and both signs come up. */
static inline uint64_t any_number(uint64_t *state)
{
	uint64_t number = next_random(state), shape = next_random(state);

	number >>= shape % 64;
	return shape & 64 ? -number : number;
}

#define SHOW(expression) printf("%s = %llx\n", #expression, (unsigned long long)(expression))

#endif /* CORPUS_H */
