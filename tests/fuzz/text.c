// SPDX-License-Identifier: MIT
/* Judges output. The decoding is libc's, so that it shares no mistake with the product's. */
#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "harness.h"

static locale_t use_utf8(void)
{
	static locale_t utf8;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	assert(utf8);
	return uselocale(utf8);
}

bool is_inert(const char *text, const char *allowed)
{
	locale_t before = use_utf8();
	bool inert = true;

	while (inert && *text) {
		wchar_t code = (unsigned char)*text;
		mbstate_t state = { 0 };
		int length = code < 0x80 ? 1 : mbrtowc(&code, text, strnlen(text, 4), &state);

		if (code < ' ' || (code >= 0x7f && code < 0xa0))
			inert = strchr(allowed, *text);
		else
			inert = length > 0 && code <= 0x10ffff;
		text += length;
	}
	uselocale(before);
	return inert;
}

const char *read_json_string(const char *text, char *bytes)
{
	if (*text++ != '"')
		return NULL;
	while (*text != '"') {
		char piece[MB_LEN_MAX] = { *text };
		int length = 1;

		if ((unsigned char)*text < ' ')
			return NULL;
		if (*text++ != '\\') {
			/* The byte stands for itself. */
		} else if (*text == '"' || *text == '\\') {
			piece[0] = *text++;
		} else if (*text == 'u' && strspn(text + 1, "0123456789abcdef") >= 4) {
			char digits[] = { text[1], text[2], text[3], text[4], '\0' };
			locale_t before = use_utf8();

			length = wctomb(piece, strtol(digits, NULL, 16));
			uselocale(before);
			text += 5;
		} else {
			return NULL;
		}
		assert(length > 0);
		bytes = bytes ? mempcpy(bytes, piece, length) : NULL;
	}
	if (bytes)
		*bytes = '\0';
	return text + 1;
}

static const char *skip_space(const char *text)
{
	return text ? text + strspn(text, " \n") : NULL;
}

static const char *skip_value(const char *text);

static const char *skip_members(const char *text, char closer)
{
	if (*skip_space(text + 1) == closer)
		return skip_space(text + 1) + 1;
	do {
		if (closer == '}') {
			text = skip_space(read_json_string(skip_space(text + 1), NULL));
			if (!text || *text != ':')
				return NULL;
		}
		text = skip_space(skip_value(skip_space(text + 1)));
	} while (text && *text == ',');
	return text && *text == closer ? text + 1 : NULL;
}

static const char *skip_value(const char *text)
{
	static const char *const words[] = { "true", "false", "null", NULL };
	char *end;

	for (const char *const *word = words; *word; word++)
		if (!strncmp(text, *word, strlen(*word)))
			return text + strlen(*word);
	if (*text == '{' || *text == '[')
		return skip_members(text, *text == '{' ? '}' : ']');
	if (!isdigit((unsigned char)text[*text == '-']))
		return read_json_string(text, NULL);
	strtod(text, &end);
	return end;
}

bool is_json(const char *text)
{
	const char *end = skip_space(skip_value(skip_space(text)));

	return end && !*end && is_inert(text, "\n");
}
