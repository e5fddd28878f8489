// SPDX-License-Identifier: MIT
/* Work queues and timers, from which no call may be made, and the kernel's own kfuncs. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "foreign.h"
#include "harness.h"

static struct bpf_object *object;
static volatile struct tally *tally;
static char log_text[1 << 16];

/* Loads the programs whose names have this prefix. */
static int load_object(const char *prefix)
{
	struct bpf_object_open_opts options = {
		.sz = sizeof(options),
		.kernel_log_buf = log_text,
		.kernel_log_size = sizeof(log_text),
	};
	struct bpf_program *program;
	int error;

	object = bpf_object__open_file(getenv("FOREIGN_OBJECT"), &options);
	CHECK(object);
	bpf_object__for_each_program(program, object) {
		if (!strncmp(bpf_program__name(program), prefix, strlen(prefix)))
			OK(bpf_program__set_autoload(program, true));
	}
	error = bpf_object__load(object);
	if (!error) {
		int map = OK(bpf_object__find_map_fd_by_name(object, ".bss"));

		tally = (void *)OK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0));
	}
	return error;
}

static int program_fd(const char *name)
{
	return OK(bpf_program__fd(bpf_object__find_program_by_name(object, name)));
}

/* The module will not run it, but the kernel has its own way. */
static void start(const char *name)
{
	struct bpf_test_run_opts options = { .sz = sizeof(options) };

	EQUAL(anycall_device_attach(&device, program_fd(name)), -EACCES);
	OK(bpf_prog_test_run_opts(program_fd(name), &options));
	EQUAL(options.retval, 0);
}

TEST(calls_from_a_work_queue_are_refused)
{
	if (load_object("start_work"))
		FAIL("%s", log_text);
	start("start_work");
	AWAIT(tally->callbacks);
	EQUAL(tally->result, -EPERM);
}

TEST(calls_from_a_timer_that_interrupts_a_run_are_refused)
{
	int spin = PROGRAM(JUMP_IF_SPENT(1), JUMP(-2), RETURN(0));

	/* Later verifiers know that a timer's callback cannot sleep, and so refuse it first. */
	if (load_object("start_timer")) {
		if (!strstr(log_text, "sleepable"))
			FAIL("%s", log_text);
		return;
	}
	pin(0, 0);
	start("start_timer");
	tally->runner = gettid();
	AWAIT(RUN(spin).rounds && tally->callbacks > 20);
	EQUAL(tally->result, -EPERM);
}

TEST(vet_refuses_timer_maps_and_the_kernels_kfuncs)
{
	if (load_object("use_"))
		FAIL("%s", log_text);
	EQUAL(anycall_device_attach(&device, program_fd("use_timer_map")), -EACCES);
	EQUAL(anycall_device_attach(&device, program_fd("use_kernel_kfunc")), -EACCES);
}
