// SPDX-License-Identifier: MIT
#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "../walk/list.h"
#include "../walk/output.h"
#include "../walk/quote.h"
#include "date.h"
#include "exclude.h"

#define MAX_TOP 1000000000

static const char help[] =
	"Usage: anycall-du [OPTION]... [FILE]...\n"
	"Show the disk usage of each FILE, and of the directories below it, as GNU du does.\n"
	"\n"
	"What to count:\n"
	"      --apparent-size      the lengths of files, not their allocated blocks\n"
	"  -b, --bytes              --apparent-size --block-size=1\n"
	"      --inodes             inodes, not blocks\n"
	"  -l, --count-links        every hard link to a file, not only the first\n"
	"  -S, --separate-dirs      directories without their subdirectories\n"
	"Where to go:\n"
	"  -P, --no-dereference     follow no symbolic links (default)\n"
	"  -D, -H, --dereference-args  follow those that are given as FILE\n"
	"  -L, --dereference        follow all\n"
	"  -x, --one-file-system    skip other file systems\n"
	"      --exclude=PATTERN    skip what matches PATTERN\n"
	"  -X, --exclude-from=F     skip what matches a line of F\n"
	"      --files0-from=F      read NUL-terminated FILEs from F; - is standard input\n"
	"  -j, --jobs=N             use up to N threads (default: one per CPU, at most 16)\n"
	"What to show:\n"
	"  -a, --all                files as well as directories\n"
	"  -s, --summarize          only each FILE\n"
	"  -d, --max-depth=N        only entries up to N levels below a FILE\n"
	"  -t, --threshold=SIZE     only entries of at least SIZE; if negative, at most\n"
	"      --top=N              only the N largest entries, with bars\n"
	"  -c, --total              a grand total too\n"
	"      --time[=WORD]        the latest mtime below each entry; or atime, or ctime\n"
	"How to show it:\n"
	"  -h, --human-readable     as 1.5K, 234M or 2.0G\n"
	"      --si                 likewise, in powers of 1000\n"
	"  -B, --block-size=SIZE    in units of SIZE, such as 512, 1M or MB\n"
	"  -k, -m                   in units of 1K (default) or 1M\n"
	"      --time-style=STYLE   full-iso, long-iso (default), iso or +FORMAT\n"
	"  -0, --null               with NUL at the end of each line\n"
	"      --json               as one JSON document\n"
	"\n"
	"      --help, --version\n";

enum {
	OPT_APPARENT_SIZE = 256,
	OPT_EXCLUDE,
	OPT_FILES0_FROM,
	OPT_HELP,
	OPT_INODES,
	OPT_JSON,
	OPT_SI,
	OPT_TIME,
	OPT_TIME_STYLE,
	OPT_TOP,
	OPT_VERSION,
};

static const struct option long_options[] = {
	{ "all", no_argument, NULL, 'a' },
	{ "apparent-size", no_argument, NULL, OPT_APPARENT_SIZE },
	{ "block-size", required_argument, NULL, 'B' },
	{ "bytes", no_argument, NULL, 'b' },
	{ "count-links", no_argument, NULL, 'l' },
	{ "dereference", no_argument, NULL, 'L' },
	{ "dereference-args", no_argument, NULL, 'D' },
	{ "exclude", required_argument, NULL, OPT_EXCLUDE },
	{ "exclude-from", required_argument, NULL, 'X' },
	{ "files0-from", required_argument, NULL, OPT_FILES0_FROM },
	{ "help", no_argument, NULL, OPT_HELP },
	{ "human-readable", no_argument, NULL, 'h' },
	{ "inodes", no_argument, NULL, OPT_INODES },
	{ "jobs", required_argument, NULL, 'j' },
	{ "json", no_argument, NULL, OPT_JSON },
	{ "max-depth", required_argument, NULL, 'd' },
	{ "no-dereference", no_argument, NULL, 'P' },
	{ "null", no_argument, NULL, '0' },
	{ "one-file-system", no_argument, NULL, 'x' },
	{ "separate-dirs", no_argument, NULL, 'S' },
	{ "si", no_argument, NULL, OPT_SI },
	{ "summarize", no_argument, NULL, 's' },
	{ "threshold", required_argument, NULL, 't' },
	{ "time", optional_argument, NULL, OPT_TIME },
	{ "time-style", required_argument, NULL, OPT_TIME_STYLE },
	{ "top", required_argument, NULL, OPT_TOP },
	{ "total", no_argument, NULL, 'c' },
	{ "version", no_argument, NULL, OPT_VERSION },
	{ 0 },
};

/* What is only needed until all options are known. */
struct draft {
	bool summarize, has_max_depth;
	const char *files_from, *time_style;
};

int options_choose(const char *what, const char *text, const char *const *words)
{
	struct text choices = { 0 };
	int found = 0, count = 0;

	for (int i = 0; words[i]; i++) {
		if (!strncmp(text, words[i], strlen(text))) {
			found = i;
			count++;
		}
	}
	if (count == 1)
		return found;
	for (int i = 0; words[i]; i++)
		text_printf(&choices, "%s%s", i ? ", " : "", words[i]);
	die("invalid %s %s: choose one of %s", what, quoted(text), choices.data);
}

static enum walk_clock parse_clock(const char *text)
{
	static const char *const words[] = { "atime", "use",	      "ctime",	"status",
					     "mtime", "modification", "access", NULL };
	static const enum walk_clock clocks[] = { WALK_ATIME, WALK_ATIME, WALK_CTIME, WALK_CTIME,
						  WALK_MTIME, WALK_MTIME, WALK_ATIME };

	if (!text)
		return WALK_MTIME;
	/* Two words start with this, but they mean the same. */
	if (!strcmp(text, "a"))
		return WALK_ATIME;
	return clocks[options_choose("--time argument", text, words)];
}

static uint32_t parse_depth(const char *text)
{
	long long depth;
	char *end;

	errno = 0;
	depth = strtoll(text, &end, 0);
	if (errno || end == text || *end)
		die("invalid maximum depth %s: give a whole number", quoted(text));
	return depth < 0 ? 0 : depth > UINT32_MAX ? UINT32_MAX : depth;
}

static void check_size(const char *option, const char *fault)
{
	if (fault)
		die("invalid %s argument %s: %s", option, quoted(optarg), fault);
}

static bool take_format_option(struct options *options, int option)
{
	struct size_style *style = &options->size_style;

	switch (option) {
	case 'b':
		options->rules.apparent_size = true;
		*style = (struct size_style){ .block = 1 };
		break;
	case 'k':
		*style = (struct size_style){ .block = 1 << 10 };
		break;
	case 'm':
		*style = (struct size_style){ .block = 1 << 20 };
		break;
	case 'h':
		*style = SIZE_HUMAN;
		break;
	case OPT_SI:
		*style = SIZE_SI;
		break;
	case 'B':
		check_size("--block-size", size_parse_style(optarg, style));
		break;
	case '0':
		options->null = true;
		break;
	case OPT_JSON:
		options->json = true;
		break;
	default:
		return false;
	}
	return true;
}

static bool take_walk_option(struct options *options, int option)
{
	switch (option) {
	case 'P':
		options->rules.follow = FOLLOW_NONE;
		break;
	case 'D':
	case 'H':
		options->rules.follow = FOLLOW_ROOTS;
		break;
	case 'L':
		options->rules.follow = FOLLOW_ALL;
		break;
	case 'x':
		options->rules.one_file_system = true;
		break;
	case OPT_APPARENT_SIZE:
		options->rules.apparent_size = true;
		break;
	case OPT_TIME:
		options->rules.clock = parse_clock(optarg);
		break;
	case OPT_EXCLUDE:
		exclude_add(&options->exclude, optarg);
		break;
	case 'X':
		exclude_add_file(&options->exclude, optarg);
		break;
	case 'j':
		options->threads = parse_count("-j", optarg, WALK_MAX_THREADS);
		break;
	default:
		return false;
	}
	return true;
}

static void take_other_option(struct options *options, struct draft *draft, int option)
{
	switch (option) {
	case 'a':
		options->all = true;
		break;
	case 'c':
		options->total = true;
		break;
	case 'l':
		options->count_links = true;
		break;
	case 'S':
		options->separate_dirs = true;
		break;
	case OPT_INODES:
		options->inodes = true;
		break;
	case 's':
		draft->summarize = true;
		break;
	case 'd':
		options->max_depth = parse_depth(optarg);
		draft->has_max_depth = true;
		break;
	case 't':
		check_size("--threshold", size_parse_threshold(optarg, &options->threshold));
		break;
	case OPT_TOP:
		options->top = parse_count("--top", optarg, MAX_TOP);
		break;
	case OPT_FILES0_FROM:
		draft->files_from = optarg;
		break;
	case OPT_TIME_STYLE:
		draft->time_style = optarg;
		break;
	case OPT_HELP:
		output_and_exit(help);
	case OPT_VERSION:
		output_and_exit("anycall-du " ANYCALL_VERSION "\n");
	}
}

static void reconcile(struct options *options, const struct draft *draft)
{
	if (draft->summarize) {
		if (options->all)
			die("cannot both summarize and show all entries: drop -s or -a");
		if (draft->has_max_depth && options->max_depth)
			die("summarizing conflicts with --max-depth: drop -s or -d");
		if (draft->has_max_depth)
			complain("warning: summarizing is the same as using --max-depth=0");
		options->max_depth = 0;
	}
	if (options->inodes) {
		if (options->rules.apparent_size)
			complain(
				"warning: options --apparent-size and -b are ineffective with --inodes");
		options->size_style.block = 1;
	}
	if (options->rules.clock != WALK_NO_TIME)
		options->time_format = date_format_of(draft->time_style);
}

void options_parse(struct options *options, int argc, char **argv)
{
	static char *const here[] = { ".", NULL };
	struct draft draft = { 0 };
	int option;

	*options = (struct options){
		.threads = walk_default_threads(),
		.max_depth = UINT32_MAX,
		.size_style = size_default_style(),
	};
	while ((option = next_option(argc, argv, ":0abB:cd:DhHj:klLmPsSt:xX:", long_options)) != -1)
		if (!take_format_option(options, option) && !take_walk_option(options, option))
			take_other_option(options, &draft, option);
	reconcile(options, &draft);

	if (draft.files_from && optind < argc)
		die("extra operand %s: file operands cannot be combined with --files0-from",
		    quoted(argv[optind]));
	if (draft.files_from)
		options->roots = list_open(draft.files_from, LIST_NUL_STRICT);
	else
		options->roots = list_from_arguments(optind < argc ? argv + optind : here);
	options->several_roots = draft.files_from || optind + 1 < argc;
}
