// SPDX-License-Identifier: MIT
/*
 * The environment is read once, at start-up: programs overwrite it, and a signal handler may
 * not search it. Every process pays for this, so it makes no system call.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "service.h"
#include "state.h"

struct lineage lineage = { .socket = ANYCALL_SOCKET_DEFAULT };

/* What follows @prefix in @text, or NULL. Calling libc would cost a symbol lookup. */
static const char *after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

static bool equals(const char *text, const char *word)
{
	text = after(text, word);
	return text && !*text;
}

static const char *value_of(const char *entry, const char *prefix)
{
	const char *value = after(entry, prefix);

	return value && *value && !getauxval(AT_SECURE) ? value : NULL;
}

static void complain(const char *variable, const char *values)
{
	dprintf(STDERR_FILENO, "anycall: %s has an unknown value, which is ignored: use %s\n",
		variable, values);
}

/* A path that is too long stays too long, and so reaches no service. */
static void set_socket(const char *path)
{
	size_t length = 0;

	for (; path[length] && length < sizeof(lineage.socket) - 1; length++)
		lineage.socket[length] = path[length];
	lineage.socket[length] = '\0';
}

static void apply(const char *entry, bool *enabled)
{
	const char *value;

	if ((value = value_of(entry, "ANYCALL_BYPASS="))) {
		lineage.bounded = equals(value, "all");
		*enabled = !equals(value, "none");
		if (*enabled && !lineage.bounded && !equals(value, "exact"))
			complain("ANYCALL_BYPASS", "exact, all or none");
	} else if ((value = value_of(entry, "ANYCALL_BYPASS_SECCOMP="))) {
		lineage.trusts_filter = equals(value, "trust");
		if (!lineage.trusts_filter)
			complain("ANYCALL_BYPASS_SECCOMP", "trust");
	} else if ((value = value_of(entry, ANYCALL_SOCKET_VARIABLE "="))) {
		set_socket(value);
	} else if ((value = value_of(entry, "BYSYSCALL_LOG="))) {
		lineage.logging = equals(value, "info") || equals(value, "debug");
	}
}

static __attribute__((constructor)) void read_settings(void)
{
	int saved_errno = errno;
	bool enabled = true;

	for (char **entry = environ; entry && *entry; entry++)
		if (**entry == 'A' || **entry == 'B')
			apply(*entry, &enabled);
	lineage.next_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
	STORE(lineage.ready, enabled);
	errno = saved_errno;
}

#define AS_NAME(name) #name,

static __attribute__((destructor)) void print_log(void)
{
	static const char names[CALLS][sizeof("clock_gettime")] = { BYPASS_CALLS(AS_NAME) };

	for (int call = 0; lineage.logging && call < CALLS; call++)
		if (process.bypassed[call])
			dprintf(STDERR_FILENO, "%s: bypassed %llu times\n", names[call],
				process.bypassed[call]);
}
