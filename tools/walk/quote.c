// SPDX-License-Identifier: MIT
#include "quote.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* These are printable to libc, yet break the line or reorder the text around them. */
static bool is_deceptive(uint32_t code)
{
	return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
	       code == 0x200e || code == 0x200f || code == 0x061c || code == 0xfeff;
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t plain_length(const char *name, char special)
{
	size_t length = 0;

	while (name[length] >= ' ' && name[length] <= '~' && name[length] != '\\' &&
	       name[length] != special)
		length++;
	return length;
}

static size_t printable_length(const char *name)
{
	mbstate_t state = { 0 };
	size_t length = plain_length(name, '\\');
	wchar_t code;

	if (length || *name == '\\')
		return length;
	length = mbrtowc(&code, name, strnlen(name, MB_LEN_MAX), &state);
	return length <= MB_LEN_MAX && length && iswprint(code) && !is_deceptive(code) ? length : 0;
}

static void append_hex(struct text *text, const char *prefix, unsigned char byte)
{
	static const char digits[] = "0123456789abcdef";

	text_append(text, prefix, strlen(prefix));
	text_append(text, (char[]){ digits[byte / 16], digits[byte % 16] }, 2);
}

void quote_terminal(struct text *text, const char *name)
{
	static const char specials[] = "\\\n\t\r", letters[] = "\\ntr";

	text_append(text, "", 0);
	while (*name) {
		size_t length = printable_length(name);
		const char *special = strchr(specials, *name);

		if (length)
			text_append(text, name, length);
		else if (special)
			text_append(text, (char[]){ '\\', letters[special - specials] }, 2);
		else
			append_hex(text, "\\x", *name);
		name += length ? length : 1;
	}
}

/* Returns the length of the character, or 0. JSON is UTF-8 whatever the locale says. */
static size_t decode_utf8(const char *name, uint32_t *code)
{
	static const uint32_t lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned char lead = *name;
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;

	*code = lead;
	if (lead < 0x80)
		return 1;
	if (lead < 0xc0 || lead > 0xf4)
		return 0;
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if (!is_continuation(name[i]))
			return 0;
		*code = *code << 6 | (name[i] & 0x3f);
	}
	if (*code < lowest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

void quote_json(struct text *text, const char *key, const char *name)
{
	bool valid = true;

	text_printf(text, "\"%s\":\"", key);
	for (const char *next = name; *next;) {
		size_t length = plain_length(next, '"');
		uint32_t code = ' ';

		if (!length)
			length = decode_utf8(next, &code);
		if (!length) {
			append_hex(text, "\\\\x", *next++);
			valid = false;
			continue;
		}
		if (code == '"' || code == '\\')
			text_append(text, (char[]){ '\\', code }, 2);
		else if (code < ' ' || (code >= 0x7f && code < 0xa0) || is_deceptive(code))
			text_printf(text, "\\u%04x", code);
		else
			text_append(text, next, length);
		next += length;
	}
	if (!valid) {
		text_printf(text, "\",\"%s_hex\":\"", key);
		while (*name)
			append_hex(text, "", *name++);
	}
	text_append(text, "\"", 1);
}

const char *quoted(const char *name)
{
	enum {
		HALF = PATH_MAX / 2
	};
	static _Thread_local char result[2 * HALF + sizeof("'...'")];
	struct text text = { 0 };

	quote_terminal(&text, name);
	if (text.length <= 2 * HALF) {
		snprintf(result, sizeof(result), "'%.*s'", 2 * HALF, text.data);
	} else {
		const char *tail = text.data + text.length - HALF;
		int head = HALF;

		while (head && is_continuation(text.data[head]))
			head--;
		while (is_continuation(*tail))
			tail++;
		snprintf(result, sizeof(result), "'%.*s...%.*s'", head, text.data, HALF, tail);
	}
	free(text.data);
	return result;
}
