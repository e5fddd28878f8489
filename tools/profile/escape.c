// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "escape.h"

#define INVALID UINT32_MAX

/* Returns the length of the first character, whatever the locale. A stray byte is INVALID. */
static int decode(const char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned char lead = *text;
	int length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	uint32_t value = lead & (0x7f >> length);

	*code = lead < 0x80 ? lead : INVALID;
	if (lead < 0xc0 || lead > 0xf4)
		return 1;
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (text[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 1;
	*code = value;
	return length;
}

/* Includes the characters that break lines or reorder the text around them. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void put_visible(FILE *out, const char *text, const char *markup)
{
	uint32_t code;

	for (int length; *text; text += length) {
		length = decode(text, &code);
		if (code == INVALID || is_control(code)) {
			for (int i = 0; i < length; i++)
				fprintf(out, "\\x%02x", (unsigned char)text[i]);
		} else if (strchr(markup, *text)) {
			fprintf(out, "&#%u;", code);
		} else {
			fwrite(text, 1, length, out);
		}
	}
}

void put_terminal(FILE *out, const char *text)
{
	put_visible(out, text, "");
}

void put_html(FILE *out, const char *text)
{
	put_visible(out, text, "<>&\"'");
}

void put_json(FILE *out, const char *text)
{
	uint32_t code;

	if (!text) {
		fputs("null", out);
		return;
	}
	fputc('"', out);
	for (int length; *text; text += length) {
		length = decode(text, &code);
		if (code == INVALID)
			fputs("\\ufffd", out);
		else if (is_control(code))
			fprintf(out, "\\u%04x", code);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", *text);
		else
			fwrite(text, 1, length, out);
	}
	fputc('"', out);
}
