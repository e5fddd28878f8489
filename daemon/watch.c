// SPDX-License-Identifier: MIT
#include "watch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "hooks.h"
#include "log.h"
#include "pages.h"
#include "users.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc /* PROC_PID_INIT_INO */

/* Attaching patches kernel text, so a user must not be able to make it happen often. */
#define CLOCKS_LINGER_MS 5000

/* Inspecting this many threads costs about as much as a request. */
#define THREADS_PER_REQUEST 64

static const unsigned char hooks_object[] __attribute__((aligned(8))) = {
#include "hooks_object.h"
};

enum {
	HOOKS_PER_CLASS = 6
};

/* The hooks that each class needs beyond those of BYPASS_SELF. */
static const char *const hook_names[BYPASS_CLASSES][HOOKS_PER_CLASS] = {
	[BYPASS_SELF] = { "on_clone_first", "on_clone_again", "on_exec_first", "on_exec_again",
			  "on_exit_first", "on_exit_again" },
	[BYPASS_CREDS] = { "on_creds_first", "on_creds_again" },
	[BYPASS_GROUP] = { "on_group_first", "on_group_again" },
	[BYPASS_TIME] = { "on_switch", "on_wait" },
};

static struct bpf_object *object;
static struct bpf_link *links[BYPASS_CLASSES][HOOKS_PER_CLASS];
static struct bypass_shared *shared;
static __u32 offered;
static int enrol_fd;
static int64_t clocks_needed_ms;

static struct bpf_program *program(const char *name)
{
	return bpf_object__find_program_by_name(object, name);
}

static const char *enrol_program_name(void)
{
	struct stat namespace;

	if (!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != INITIAL_PID_NAMESPACE)
		return "enrol_by_vpid";
	return "enrol_by_pid";
}

static int load(__u32 classes)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "bypass");
	struct bpf_program *each;
	int error;

	object = bpf_object__open_mem(hooks_object, sizeof(hooks_object), &options);
	if (!object)
		return -errno;
	bpf_object__for_each_program(each, object)
		bpf_program__set_autoload(each, false);
	bpf_program__set_autoload(program(enrol_program_name()), true);
	for (int class = 0; class < BYPASS_CLASSES; class ++)
		for (int i = 0; i < HOOKS_PER_CLASS && hook_names[class][i]; i++)
			bpf_program__set_autoload(program(hook_names[class][i]),
						  classes & BYPASS_BIT(class));
	error = bpf_object__load(object);
	if (error)
		bpf_object__close(object);
	else
		offered = classes;
	return error;
}

static void detach(enum bypass_class class)
{
	for (int i = 0; i < HOOKS_PER_CLASS; i++) {
		bpf_link__destroy(links[class][i]);
		links[class][i] = NULL;
	}
}

static int attach(enum bypass_class class)
{
	for (int i = 0; i < HOOKS_PER_CLASS && hook_names[class][i]; i++) {
		if (!links[class][i])
			links[class][i] = bpf_program__attach(program(hook_names[class][i]));
		if (!links[class][i]) {
			int error = -errno;

			detach(class);
			return error;
		}
	}
	return 0;
}

static void attach_if_allowed(enum bypass_class class, const char *calls)
{
	if (offered & BYPASS_BIT(class) && !attach(class))
		return;
	offered &= ~BYPASS_BIT(class);
	say("this kernel does not allow the fexit hook for %s, so those calls pass through", calls);
}

static int map_shared(void)
{
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED,
		      bpf_object__find_map_fd_by_name(object, ".bss"), 0);
	return shared == MAP_FAILED ? -errno : 0;
}

static int print_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

/* The verifier then hides bpf_probe_read_kernel(), and its EINVAL does not say why. */
static bool is_locked_down(void)
{
	FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char modes[128];
	bool locked;

	if (!file)
		return false;
	locked = fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");
	fclose(file);
	return locked;
}

static const char *remedy(int error)
{
	if (error == -EPERM)
		return "run anycalld as root, outside any container";
	if (strcmp(enrol_program_name(), "enrol_by_vpid") == 0)
		return "in a PID namespace, anycalld needs Linux 6.13 or later with BTF";
	return "anycalld needs Linux 6.12 or later, with BTF and tracepoints";
}

bool watch_start(bool clocks)
{
	__u32 classes = clocks ? BYPASS_ALL : BYPASS_ALL & ~BYPASS_BIT(BYPASS_TIME);
	int error;

	if (is_locked_down()) {
		say("cannot set up the bypass hooks: lockdown=confidentiality forbids BPF to read "
		    "kernel memory: boot with lockdown=integrity, or do without the hooks");
		return false;
	}

	/* The first attempt is a question to the kernel. Only the second may be worth a report. */
	libbpf_set_print(NULL);
	error = load(classes);
	if (error && !geteuid())
		libbpf_set_print(print_warning);
	if (error)
		error = load(classes & ~(BYPASS_BIT(BYPASS_CREDS) | BYPASS_BIT(BYPASS_GROUP)));
	libbpf_set_print(NULL);

	error = error ?: map_shared() ?: attach(BYPASS_SELF);
	if (!error)
		error = pages_start(bpf_object__find_map_fd_by_name(object, "pages"), shared);
	if (error) {
		say("cannot set up the bypass hooks: %s: %s", strerror(-error), remedy(error));
		detach(BYPASS_SELF);
		offered = 0;
		return false;
	}
	enrol_fd = bpf_program__fd(program(enrol_program_name()));
	attach_if_allowed(BYPASS_CREDS, "user and group ids");
	attach_if_allowed(BYPASS_GROUP, "getpgrp and getsid");
	return true;
}

__u32 watch_offered(void)
{
	return offered;
}

static int compare_pointers(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(__u64));
}

/* Threads that were made before enrolment, without thread-local storage of their own. */
static bool threads_share_storage(void)
{
	__u64 *pointers = shared->thread_pointers;

	qsort(pointers, shared->threads, sizeof(*pointers), compare_pointers);
	for (__u32 i = 1; i < shared->threads; i++)
		if (pointers[i] == pointers[i - 1])
			return true;
	return false;
}

static int run_enrol(struct bypass_enrolment *enrolment)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = enrolment, .ctx_size_in = sizeof(*enrolment));

	shared->threads = 0;
	return bpf_prog_test_run_opts(enrol_fd, &run) ?: (int)run.retval;
}

int watch_enrol(const struct ucred *client, const struct anycall_request *request)
{
	struct bypass_enrolment enrolment = {
		.pid = client->pid,
		.euid = client->uid,
		.wanted = request->wanted & offered,
		.generation = request->generation,
		.slot = BYPASS_SLOTS,
	};
	int spare, error;

	if (!offered)
		return -EOPNOTSUPP;
	if (enrolment.wanted & BYPASS_BIT(BYPASS_TIME)) {
		clocks_needed_ms = now_ms();
		error = attach(BYPASS_TIME);
		if (error) {
			say_sparingly("cannot attach the context switch hook: %s",
				      strerror(-error));
			enrolment.wanted &= ~BYPASS_BIT(BYPASS_TIME);
		}
	}

	/* A process that already has a page needs no spare, so a failure here is not final. */
	spare = pages_reserve(client->uid);
	enrolment.spare_slot = spare < 0 ? BYPASS_SLOTS : spare;
	error = run_enrol(&enrolment);
	if (spare >= 0)
		pages_settle(spare, enrolment.slot == enrolment.spare_slot);
	users_spend(client->uid, shared->threads / THREADS_PER_REQUEST);
	if (error)
		return error == -ENOSPC && spare < 0 ? spare : error;
	return threads_share_storage() ? -EBUSY : pages_open(enrolment.slot);
}

bool watch_tidy(void)
{
	if (!links[BYPASS_TIME][0])
		return false;
	if (now_ms() - clocks_needed_ms < CLOCKS_LINGER_MS)
		return true;
	for (__u32 i = 0; i < shared->slots_used; i++) {
		if (shared->slots[i].tgid && shared->slots[i].timed) {
			clocks_needed_ms = now_ms();
			return true;
		}
	}
	detach(BYPASS_TIME);
	return false;
}
