/* SPDX-License-Identifier: MIT */
/* Sizes as GNU tools read and write them. */
#ifndef DU_SIZE_H
#define DU_SIZE_H

#include <stdbool.h>
#include <stdint.h>

struct size_style {
	uint64_t block; /* the unit of the output */
	unsigned int base; /* 1000 or 1024 to name the unit, as in "4K"; else 0 */
	bool automatic; /* choose the unit for each size */
	bool say_bytes; /* "kB" and "KiB" */
	bool group_digits;
};

#define SIZE_HUMAN ((struct size_style){ .block = 1, .base = 1024, .automatic = true })
#define SIZE_SI ((struct size_style){ .block = 1, .base = 1000, .automatic = true })
#define SIZE_TEXT 128

/* These return NULL, or what is wrong with the text. */
const char *size_parse_style(const char *text, struct size_style *style);
const char *size_parse_threshold(const char *text, int64_t *threshold);

/* From DU_BLOCK_SIZE, BLOCK_SIZE, BLOCKSIZE and POSIXLY_CORRECT. */
struct size_style size_default_style(void);

/* Always rounds up. */
const char *size_format(const struct size_style *style, uint64_t size, char text[SIZE_TEXT]);

#endif /* DU_SIZE_H */
