// SPDX-License-Identifier: MIT
/* Each section tries its mechanism for real, rather than guessing from versions. */
#include <getopt.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "burst.h"
#include "cli.h"
#include "clock.h"
#include "example.h"
#include "text.h"

#define SAMPLES 9
#define CALLS 1000

void doctor_line(const char *label, const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	anycall_make_printable(text);
	printf("  %-26s %s\n", label, text);
}

/* With no example, the calls are plain ones that no preloaded library can answer. */
static double getpid_cost(const struct example *example)
{
	double samples[SAMPLES];

	for (int i = 0; i < SAMPLES; i++) {
		struct burst burst = { .left = CALLS };
		double start = clock_now();

		if (example)
			example_run(example, BURST_GETPID, &burst, sizeof(burst));
		for (; burst.left; burst.left--)
			syscall(SYS_getpid);
		samples[i] = (clock_now() - start) / CALLS;
	}
	return median(samples, SAMPLES);
}

static void doctor_machine(void)
{
	struct utsname system;

	uname(&system);
	doctor_line("kernel", "%s", system.release);
	doctor_line("system call", "%.0f %s for getpid", getpid_cost(NULL), clock_unit()->name);
	doctor_line("unit", "%s", clock_unit()->meaning);
}

static void doctor_mitigations(void)
{
	size_t shown = 0;
	glob_t files;

	if (glob("/sys/devices/system/cpu/vulnerabilities/*", 0, NULL, &files)) {
		doctor_line("unknown", "the kernel's list is missing: mount /sys");
		return;
	}
	for (size_t i = 0; i < files.gl_pathc; i++) {
		FILE *file = fopen(files.gl_pathv[i], "re");
		char state[512];

		if (!file)
			continue;
		if (fgets(state, sizeof(state), file) && strcmp(state, "Not affected\n") != 0) {
			doctor_line(basename(files.gl_pathv[i]), "%.*s", (int)strcspn(state, "\n"),
				    state);
			shown++;
		}
		fclose(file);
	}
	if (!shown)
		doctor_line("none", "this CPU needs none");
	globfree(&files);
}

/* What would make the usual remedy, loading the module, fail. */
static void check_kernel(void)
{
	unsigned int major = 0, minor = 0;
	struct utsname system;

	uname(&system);
	if (sscanf(system.release, "%u.%u", &major, &minor) == 2 &&
	    (major < 6 || (major == 6 && minor < 12)))
		doctor_line("obstacle", "the module needs Linux 6.12 or later: upgrade the kernel");
	if (access("/proc/modules", F_OK))
		doctor_line("obstacle",
			    "this kernel cannot load modules: boot one with CONFIG_MODULES");
	if (access("/sys/kernel/btf/vmlinux", F_OK))
		doctor_line("obstacle",
			    "this kernel has no BTF: boot one with CONFIG_DEBUG_INFO_BTF");
	doctor_line("to try it in a guest", "anycall-vm -- anycall doctor");
}

static void doctor_aggregation(void)
{
	struct example example;

	if (example_load(&example, "burst", 0) ||
	    anycall_run(example.object, BURST_EMPTY, NULL, 0, NULL)) {
		doctor_line("kernel engine", "unavailable: %s", anycall_error());
		if (access("/sys/module/anycall", F_OK))
			check_kernel();
	} else {
		doctor_line("kernel engine", "works");
		doctor_line("kernel call", "%.0f %s for getpid", getpid_cost(&example),
			    clock_unit()->name);
	}
	anycall_close(example.object);
	doctor_line("native engine", "works: compiled programs fall back to plain system calls");
}

static const struct {
	const char *heading;
	void (*report)(void);
} sections[] = {
	/* clang-format off */
	{ "Machine", doctor_machine },
	{ "Mitigations", doctor_mitigations },
	{ "AnyCall", doctor_aggregation },
	{ "Bypass", doctor_bypass },
	{ "Service", doctor_service },
	{ "Fastcall", doctor_fastcall },
	/* clang-format on */
};

int doctor_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	int code = getopt_long(argc, argv, ":h", options, NULL);

	if (code == 'h') {
		puts("Usage: anycall doctor\n\n"
		     "Says which mechanisms work here, the remedy for those that do not, which\n"
		     "mitigations are active, and what a system call costs.");
		return 0;
	}
	if (code != -1)
		die_of_option("doctor", code, argv);
	if (optind < argc)
		die(EXIT_USAGE, "doctor takes no arguments: leave out \"%s\"", argv[optind]);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		printf("%s%s\n", i ? "\n" : "", sections[i].heading);
		sections[i].report();
	}
	return 0;
}
