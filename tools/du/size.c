// SPDX-License-Identifier: MIT
#include "size.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MALFORMED "give a whole number with an optional unit, such as 512, 10K or 1MB"
#define TOO_LARGE "it is too large"

static const char prefixes[] = "KMGTPEZYRQ";

struct amount {
	uint64_t value;
	unsigned int base; /* of the unit, or 0 */
	bool bare_unit, says_bytes;
};

/* On failure, amount->value still holds as much as could be understood. */
static const char *parse_amount(const char *text, const char *units, struct amount *amount)
{
	bool overflow;
	char *end;

	*amount = (struct amount){ 0 };
	if (text[strspn(text, " \t\n\v\f\r")] == '-')
		return MALFORMED;
	errno = 0;
	amount->value = strtoull(text, &end, 0);
	overflow = errno == ERANGE;

	if (*end && strchr(units, *end)) {
		int power = strchr(prefixes, *end & ~0x20) - prefixes + 1;

		amount->bare_unit = end++ == text;
		amount->value += amount->bare_unit;
		amount->base = *end == 'B' ? 1000 : 1024;
		amount->says_bytes = *end == 'B' || !strncmp(end, "iB", 2);
		if (amount->says_bytes)
			end = strchr(end, 'B') + 1;
		while (power--)
			overflow |=
				__builtin_mul_overflow(amount->value, amount->base, &amount->value);
	}
	if (overflow) {
		amount->value = UINT64_MAX;
		return TOO_LARGE;
	}
	return *end || end == text ? MALFORMED : NULL;
}

static bool abbreviates(const char *text, const char *word)
{
	return *text && !strncmp(text, word, strlen(text));
}

const char *size_parse_style(const char *text, struct size_style *style)
{
	bool group_digits = *text == '\'';
	struct amount amount;
	const char *fault;

	text += group_digits;
	if (abbreviates(text, "human-readable")) {
		*style = SIZE_HUMAN;
	} else if (abbreviates(text, "si")) {
		*style = SIZE_SI;
	} else {
		fault = parse_amount(text, "eEgGkKmMpPtTyYzZ", &amount);
		*style = (struct size_style){ .block = amount.value };
		if (fault || !amount.value)
			return fault ? fault : "it must not be zero";
		style->base = amount.bare_unit ? amount.base : 0;
		style->say_bytes = amount.says_bytes;
	}
	style->group_digits = group_digits;
	return NULL;
}

const char *size_parse_threshold(const char *text, int64_t *threshold)
{
	bool negative = *text == '-';
	struct amount amount;
	const char *fault = parse_amount(text + negative, "kKmMGTPEZYRQ", &amount);

	if (fault)
		return fault;
	if (negative && (amount.bare_unit || !amount.value))
		return "a minus sign needs a number above zero";
	if (amount.value > (uint64_t)INT64_MAX + negative)
		return TOO_LARGE;
	*threshold = (int64_t)(negative ? -amount.value : amount.value);
	return NULL;
}

/* Like GNU du, this makes the best of a faulty value without a word. */
struct size_style size_default_style(void)
{
	static const char *const variables[] = { "DU_BLOCK_SIZE", "BLOCK_SIZE", "BLOCKSIZE", NULL };
	struct size_style style = { 0 };
	const char *text = NULL;

	for (const char *const *variable = variables; *variable && !text; variable++)
		text = getenv(*variable);
	if (text)
		size_parse_style(text, &style);
	if (!style.block)
		style.block = getenv("POSIXLY_CORRECT") ? 512 : 1024;
	return style;
}

static uint64_t divide_up(unsigned __int128 value, uint64_t unit)
{
	return value / unit + (value % unit != 0);
}

static char *write_number(const struct size_style *style, uint64_t number, char *text)
{
	char digits[20], *first = digits + sizeof(digits);

	if (style->group_digits)
		return text + snprintf(text, SIZE_TEXT / 2, "%'" PRIu64, number);
	do
		*--first = '0' + number % 10;
	while (number /= 10);
	return mempcpy(text, first, digits + sizeof(digits) - first);
}

/* Amounts below 10 get one decimal. */
static char *write_scaled(const struct size_style *style, uint64_t size, int *power, char *text)
{
	uint64_t unit = 1, tenths;

	/* Rounding up can itself reach the next unit: 1023.1K is 1.0M. */
	for (*power = 0; divide_up(size, unit) >= style->base; ++*power)
		unit *= style->base;
	tenths = divide_up((unsigned __int128)size * 10, unit);
	if (!*power || tenths >= 100)
		return write_number(style, divide_up(size, unit), text);
	return text + snprintf(text, SIZE_TEXT / 2, "%d%s%d", (int)tenths / 10,
			       localeconv()->decimal_point, (int)tenths % 10);
}

const char *size_format(const struct size_style *style, uint64_t size, char text[SIZE_TEXT])
{
	int power = 0;
	char *end;

	if (size == UINT64_MAX)
		return strcpy(text, "Infinity");
	if (style->automatic) {
		end = write_scaled(style, size, &power, text);
	} else {
		end = write_number(style, divide_up(size, style->block), text);
		for (uint64_t unit = style->block; style->base && unit > 1; unit /= style->base)
			power++;
	}
	if (power)
		*end++ = power == 1 && style->base == 1000 ? 'k' : prefixes[power - 1];
	if (style->base && style->say_bytes)
		end = stpcpy(end, power && style->base == 1024 ? "iB" : "B");
	*end = '\0';
	return text;
}
