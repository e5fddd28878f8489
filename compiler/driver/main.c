// SPDX-License-Identifier: MIT
/*
 * anycall-cc: clang, with our plugin and our linker.
 *
 * Everything but a few options goes to clang unread, which is what makes this a drop-in
 * compiler. The options reach the plugin and anycall-ld through the environment.
 */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <regex.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLANG "clang-19"
#define OWN_ARGUMENTS 12

struct request {
	char **arguments; /* for clang */
	int count;
	const char *output;
	bool compile_only;
	bool remarks;
};

__attribute__((format(printf, 1, 2))) static char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, pattern);
	length = vasprintf(&text, pattern, arguments);
	va_end(arguments);
	if (length < 0)
		errx(1, "out of memory");
	return text;
}

static const char *after(const char *word, const char *prefix)
{
	return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool names_our_pass(const char *pattern)
{
	regex_t compiled;
	bool matches;

	if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB))
		return false;
	matches = regexec(&compiled, "anycall", 0, NULL, 0) == 0;
	regfree(&compiled);
	return matches;
}

/* Returns true if clang is to see @word too. */
static bool read_option(struct request *request, const char *word, const char *next)
{
	const char *value;

	if (strcmp(word, "-fanycall-auto") == 0) {
		setenv("ANYCALL_CC_AUTO", "1", 1);
	} else if ((value = after(word, "-fanycall-profile=")) && *value) {
		setenv("ANYCALL_CC_PROFILE", value, 1);
	} else if (after(word, "-fanycall")) {
		errx(1, "%s is not an option: use -fanycall-auto or -fanycall-profile=FILE", word);
	} else if ((value = after(word, "--ld-path="))) {
		setenv("ANYCALL_CC_LINKER", value, 1);
	} else {
		if ((value = after(word, "-fuse-ld=")) && strcmp(value, "ld") != 0)
			setenv("ANYCALL_CC_LINKER", *value == '/' ? value : format("ld.%s", value),
			       1);
		else if ((value = after(word, "-Rpass=")))
			request->remarks = names_our_pass(value);
		else if (strcmp(word, "-c") == 0)
			request->compile_only = true;
		else if ((value = after(word, "-o")))
			request->output = *value ? value : next;
		return true;
	}
	return false;
}

static int run(char *const *arguments)
{
	int status;
	pid_t child;

	errno = posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ);
	if (errno)
		err(1, "cannot run %s", arguments[0]);
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			err(1, "cannot wait for %s", arguments[0]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

/* Without a link, the places that leave the kernel are found from each object alone. */
static int compile_and_explain(const struct request *request, char *linker)
{
	int status = run(request->arguments);

	if (!status && request->output)
		return run((char *[]){ linker, "--explain", (char *)request->output, NULL });
	for (int i = 1; !status && i < request->count; i++) {
		const char *word = request->arguments[i], *slash = strrchr(word, '/');
		const char *name = slash ? slash + 1 : word, *dot = strrchr(name, '.');

		if (*word != '-' && dot && strcmp(dot, ".c") == 0) {
			char *object = format("%.*s.o", (int)(dot - name), name);

			status = run((char *[]){ linker, "--explain", object, NULL });
			free(object);
		}
	}
	return status;
}

/* After clang's own text, whose first line build systems read. */
static int describe(const struct request *request, bool help)
{
	static const char options[] =
		"  -fanycall-auto          Also move loops of system calls that have no mark\n"
		"  -fanycall-profile=FILE  Also move the functions that a profile recommends\n"
		"  -Rpass=anycall          List the places that leave the kernel\n";
	int status = run(request->arguments);

	printf("%sanycall-cc " ANYCALL_VERSION ": see anycall-cc(1)\n%s", help ? "\n" : "",
	       help ? options : "");
	return status;
}

static void add(struct request *request, char *argument)
{
	request->arguments[request->count++] = argument;
}

int main(int argc, char **argv)
{
	static const char *const variables[] = { "ANYCALL_CC_AUTO", "ANYCALL_CC_PROFILE",
						 "ANYCALL_CC_LINKER", "ANYCALL_CC_REMARKS" };
	static struct request request;
	static char *prefix, *linker;

	prefix = realpath("/proc/self/exe", NULL);
	request.arguments = calloc(argc + OWN_ARGUMENTS, sizeof(char *));
	if (!prefix || !request.arguments)
		err(1, "cannot find my own files through /proc/self/exe");
	prefix = dirname(dirname(prefix));
	linker = format("%s/lib/anycall/anycall-ld", prefix);
	for (size_t i = 0; i < sizeof(variables) / sizeof(variables[0]); i++)
		unsetenv(variables[i]);

	add(&request, CLANG);
	add(&request, "--start-no-unused-arguments");
	add(&request, "-D__ANYCALL_CC__");
	add(&request, format("-idirafter%s/include", prefix));
	add(&request, format("-fpass-plugin=%s/lib/anycall/anycall-plugin.so", prefix));
	add(&request, format("--ld-path=%s", linker));
	/* Asking for any remark makes clang keep line numbers, even without -g. */
	add(&request, "-Rpass=^anycall$");
	add(&request, "--end-no-unused-arguments");
	for (int i = 1; i < argc; i++)
		if (read_option(&request, argv[i], argv[i + 1]))
			add(&request, argv[i]);

	if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "--version") == 0))
		return describe(&request, strcmp(argv[1], "--help") == 0);
	if (request.remarks)
		setenv("ANYCALL_CC_REMARKS", "1", 1);
	if (request.remarks && request.compile_only)
		return compile_and_explain(&request, linker);
	execvp(CLANG, request.arguments);
	err(1, "cannot run " CLANG ", which the package of that name installs");
}
