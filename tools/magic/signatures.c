// SPDX-License-Identifier: MIT
#include "signatures.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../walk/output.h"
#include "../walk/quote.h"

#define TYPE(name, at, magic) \
	{ .offset = at, .bytes = magic, .length = sizeof(magic) - 1, .label = name }

/* Sorted by name. A type with several rows has any of them. */
static const struct signature types[] = {
	TYPE("7z", 0, "7z\xbc\xaf\x27\x1c"),
	TYPE("ar", 0, "!<arch>\n"),
	TYPE("bzip2", 0, "BZh"),
	TYPE("deb", 0, "!<arch>\ndebian-binary"),
	TYPE("elf", 0, "\177ELF"),
	TYPE("flac", 0, "fLaC"),
	TYPE("gif", 0, "GIF87a"),
	TYPE("gif", 0, "GIF89a"),
	TYPE("gzip", 0, "\x1f\x8b"),
	TYPE("iso", 32769, "CD001"),
	TYPE("jpeg", 0, "\xff\xd8\xff"),
	TYPE("lz4", 0, "\x04\x22\x4d\x18"),
	TYPE("ogg", 0, "OggS"),
	TYPE("pdf", 0, "%PDF-"),
	TYPE("png", 0, "\x89PNG\r\n\x1a\n"),
	TYPE("qcow", 0, "QFI\xfb"),
	TYPE("rpm", 0, "\xed\xab\xee\xdb"),
	TYPE("script", 0, "#!"),
	TYPE("sqlite", 0, "SQLite format 3\0"),
	TYPE("squashfs", 0, "hsqs"),
	TYPE("tar", 257, "ustar"),
	TYPE("tiff", 0, "II*\0"),
	TYPE("tiff", 0, "MM\0*"),
	TYPE("wasm", 0, "\0asm"),
	TYPE("xz", 0, "\3757zXZ\0"),
	TYPE("zip", 0, "PK\3\4"),
	TYPE("zip", 0, "PK\5\6"),
	TYPE("zip", 0, "PK\7\10"),
	TYPE("zstd", 0, "\x28\xb5\x2f\xfd"),
};

static void add(struct signatures *set, const struct signature *signature)
{
	struct signature *copy;

	set->items = must(reallocarray(set->items, set->count + 1, sizeof(*signature)));
	copy = &set->items[set->count++];
	*copy = *signature;
	copy->bytes = memcpy(must(malloc(copy->length)), signature->bytes, copy->length);
}

/* Accepts what dumps and source code show: "7f45", "7F 45", "7f:45", "0x7f, 0x45", "\x7f\x45". */
static void decode_hex(const char *pattern, struct text *bytes)
{
	static const char separators[] = " \t\r\n:,-";

	for (const char *next = pattern; *(next += strspn(next, separators)); next += 2) {
		char byte;

		if ((next[0] == '0' || next[0] == '\\') && (next[1] == 'x' || next[1] == 'X'))
			next += 2;
		if (!isxdigit((unsigned char)next[0]) || !isxdigit((unsigned char)next[1]))
			die("invalid hexadecimal pattern %s: give two digits for each byte, as in 7f454c46",
			    quoted(pattern));
		byte = strtol((char[]){ next[0], next[1], '\0' }, NULL, 16);
		text_append(bytes, &byte, 1);
	}
}

void signatures_add_pattern(struct signatures *set, const char *pattern, bool hex, int64_t offset)
{
	struct text bytes = { 0 };

	if (hex)
		decode_hex(pattern, &bytes);
	else
		text_append(&bytes, pattern, strlen(pattern));
	if (!bytes.length)
		die("the pattern is empty: give at least one byte");
	if (offset < 0 && offset + (int64_t)bytes.length > 0)
		die("the pattern %s would end behind the file: its %zu bytes need --offset=-%zu or lower",
		    quoted(pattern), bytes.length, bytes.length);
	add(set, &(struct signature){ offset, bytes.data, bytes.length, pattern });
	free(bytes.data);
}

static void add_type(struct signatures *set, const char *name)
{
	size_t before = set->count;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (!strcasecmp(name, types[i].label))
			add(set, &types[i]);
	if (set->count == before)
		die("unknown type %s: \"anycall-magic --list-types\" shows the known ones",
		    quoted(name));
}

void signatures_add_types(struct signatures *set, const char *names)
{
	char *copy = must(strdup(names)), *rest;
	const char *name = strtok_r(copy, ", ", &rest);

	do
		add_type(set, name ? name : "");
	while (name && (name = strtok_r(NULL, ", ", &rest)));
	free(copy);
}

void signatures_destroy(struct signatures *set)
{
	while (set->count)
		free((char *)set->items[--set->count].bytes);
	free(set->items);
}

void signatures_list_types(void)
{
	struct text text = { 0 };

	for (const struct signature *type = types; type < types + ARRAY_SIZE(types); type++) {
		text_printf(&text, "%s\t%d\t", type->label, (int)type->offset);
		for (size_t i = 0; i < type->length; i++)
			text_printf(&text, "%02x", (unsigned char)type->bytes[i]);
		text_append(&text, "\n", 1);
	}
	output_and_exit(text.data);
}
