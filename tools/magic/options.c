// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "../walk/output.h"
#include "../walk/quote.h"

/* Leaves room to add a pattern's length. */
#define MAX_OFFSET (INT64_C(1) << 62)

static const char help[] =
	"Usage: anycall-magic [OPTION]... PATTERN [PATH]...\n"
	"       anycall-magic [OPTION]... {-e PATTERN | -t TYPES}... [PATH]...\n"
	"Print the regular files that hold PATTERN at an offset. Search below each PATH,\n"
	"or without one, the files that standard input names, one to a line.\n"
	"\n"
	"  -e, --pattern=PATTERN  look for these exact bytes; may be repeated\n"
	"      --hex              patterns are hexadecimal, as in 7f454c46\n"
	"  -o, --offset=N         patterns start at byte N (default 0); if negative,\n"
	"                         that far before the end\n"
	"  -t, --type=TYPES       look for these types, such as elf,png,pdf,script\n"
	"      --list-types       show all types, with their offsets and bytes\n"
	"  -x, --one-file-system  skip directories on other file systems\n"
	"  -j, --jobs=N           use up to N threads (default: one per CPU, at most 16)\n"
	"  -0, --null             names end with NUL, in both input and output\n"
	"  -c, --count            print only the number of matching files\n"
	"      --json             print one JSON document\n"
	"      --help, --version\n"
	"\n"
	"Exit status: 0 if a file matched, 1 if none did, 2 after any error.\n";

enum {
	OPT_HELP = 256,
	OPT_HEX,
	OPT_JSON,
	OPT_LIST_TYPES,
	OPT_VERSION
};

static const struct option long_options[] = {
	{ "count", no_argument, NULL, 'c' },
	{ "help", no_argument, NULL, OPT_HELP },
	{ "hex", no_argument, NULL, OPT_HEX },
	{ "jobs", required_argument, NULL, 'j' },
	{ "json", no_argument, NULL, OPT_JSON },
	{ "list-types", no_argument, NULL, OPT_LIST_TYPES },
	{ "null", no_argument, NULL, '0' },
	{ "offset", required_argument, NULL, 'o' },
	{ "one-file-system", no_argument, NULL, 'x' },
	{ "pattern", required_argument, NULL, 'e' },
	{ "type", required_argument, NULL, 't' },
	{ "version", no_argument, NULL, OPT_VERSION },
	{ 0 },
};

/* --hex and --offset apply to the patterns before them, too. */
struct draft {
	const char **patterns, **types;
	size_t pattern_count, type_count;
	bool hex, has_offset;
	int64_t offset;
};

/* A leading zero does not mean octal: offsets are often copied from padded dumps. */
static int64_t parse_offset(const char *text)
{
	char *end;
	long long offset = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);

	if (end == text || *end || offset > MAX_OFFSET || offset < -MAX_OFFSET)
		die("invalid offset %s: give a number of bytes up to 2^62, such as 257, 0x101 or -22",
		    quoted(text));
	return offset;
}

static void take_option(struct options *options, struct draft *draft, int option)
{
	switch (option) {
	case 'e':
		draft->patterns[draft->pattern_count++] = optarg;
		break;
	case 't':
		draft->types[draft->type_count++] = optarg;
		break;
	case OPT_HEX:
		draft->hex = true;
		break;
	case 'o':
		draft->offset = parse_offset(optarg);
		draft->has_offset = true;
		break;
	case 'x':
		options->one_file_system = true;
		break;
	case 'j':
		options->threads = parse_count("-j", optarg, WALK_MAX_THREADS);
		break;
	case '0':
		options->null = true;
		break;
	case 'c':
		options->count = true;
		break;
	case OPT_JSON:
		options->json = true;
		break;
	case OPT_LIST_TYPES:
		signatures_list_types();
	case OPT_HELP:
		output_and_exit(help);
	case OPT_VERSION:
		output_and_exit("anycall-magic " ANYCALL_VERSION "\n");
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct draft draft = {
		.patterns = must(calloc(argc + 1, sizeof(char *))),
		.types = must(calloc(argc + 1, sizeof(char *))),
	};
	int option;

	*options = (struct options){ .threads = walk_default_threads() };
	while ((option = next_option(argc, argv, ":0ce:j:o:t:x", long_options)) != -1)
		take_option(options, &draft, option);

	if (!draft.pattern_count && !draft.type_count) {
		if (optind >= argc) {
			complain("nothing to look for: give a PATTERN or --type");
			die_with_hint();
		}
		draft.patterns[draft.pattern_count++] = argv[optind++];
	}
	if (!draft.pattern_count && (draft.has_offset || draft.hex))
		die("--offset and --hex do not apply to --type: add a pattern with -e, or drop them");
	for (size_t i = 0; i < draft.pattern_count; i++)
		signatures_add_pattern(&options->signatures, draft.patterns[i], draft.hex,
				       draft.offset);
	for (size_t i = 0; i < draft.type_count; i++)
		signatures_add_types(&options->signatures, draft.types[i]);
	options->paths = optind < argc ? argv + optind : NULL;
	free(draft.patterns);
	free(draft.types);
}
