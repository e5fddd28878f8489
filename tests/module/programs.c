// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>

#include "harness.h"

/* Out of the way of cases that compare descriptor numbers. */
#define SESSION_FD 500
#define MODULE_BTF_FD 501

const struct allowed_call allowed_calls[] = {
#define ANYCALL_SYSCALL(name, entry, arguments, kind) { #name, __NR_##name },
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
};
const size_t nr_allowed_calls = ARRAY_SIZE(allowed_calls);

struct anycall_device device;

/* Each holds a program's index plus one. */
static int callers[ANYCALL_NR_FNS];
static char verifier_log[1 << 16];

bool is_allowed(long nr)
{
	for (size_t i = 0; i < nr_allowed_calls; i++) {
		if (allowed_calls[i].nr == nr)
			return true;
	}
	return false;
}

static int move_fd(int from, int to)
{
	OK(dup2(from, to));
	close(from);
	return to;
}

/* Closes the previous session, if there is one. */
void open_session(void)
{
	OK(anycall_device_open(&device));
	device.fd = move_fd(device.fd, SESSION_FD);
	move_fd(OK(anycall_device_btf(&device)), MODULE_BTF_FD);
	memset(callers, 0, sizeof(callers));
}

int load_as(enum bpf_prog_type type, int flags, struct bpf_insn *insns, size_t count)
{
	int fds[] = { MODULE_BTF_FD, [ANYCALL_BTF_SLOT] = MODULE_BTF_FD };
	struct bpf_prog_load_opts options = {
		.sz = sizeof(options),
		.prog_flags = flags,
		.fd_array = fds,
		.log_buf = verifier_log,
		.log_size = sizeof(verifier_log),
	};

	OK(anycall_device_link(&device, insns, count));
	return bpf_prog_load(type, NULL, "GPL", insns, count, &options);
}

int load(struct bpf_insn *insns, size_t count)
{
	return load_as(BPF_PROG_TYPE_SYSCALL, BPF_F_SLEEPABLE, insns, count);
}

void check_rejected(const char *reason, struct bpf_insn *insns, size_t count)
{
	if (load(insns, count) >= 0)
		FAIL("the verifier accepted a program despite: %s", reason);
	if (!strstr(verifier_log, reason))
		FAIL("the verifier did not say \"%s\":\n%s", reason, verifier_log);
}

static int attach_and_close(int fd)
{
	int index;

	if (fd < 0)
		FAIL("the verifier returned %d:\n%s", fd, verifier_log);
	index = anycall_device_attach(&device, fd);
	close(fd);
	return index;
}

int try_attach(struct bpf_insn *insns, size_t count)
{
	return attach_and_close(load(insns, count));
}

int try_run(struct anycall_run *request)
{
	return errno_of(ioctl(device.fd, ANYCALL_IOC_RUN, request));
}

struct anycall_run run(int program, int flags, struct anycall_context context)
{
	struct anycall_run request = { .program = program, .flags = flags, .context = context };

	EQUAL(try_run(&request), 0);
	return request;
}

struct bpf_insn *append(struct bpf_insn *end, const struct bpf_insn *insns, size_t count)
{
	return mempcpy(end, insns, count * sizeof(*insns));
}

int script(const struct step *steps, size_t count)
{
	struct bpf_insn insns[256] = { MOV(CONTEXT, R1) }, *end = insns + 1;

	CHECK(count <= 8);
	for (size_t i = 0; i < count; i++) {
		const long *word = steps[i].word;

		APPEND(end, SET64(R1, word[5]), SET64(R2, word[6]), KFUNC(ANYCALL_FN_STAGE));
		for (int r = R1; r <= R5; r++)
			APPEND(end, SET64(r, word[r]));
		APPEND(end, KFUNC(word[0]), PUT(i, R0));
	}
	APPEND(end, RETURN(0));
	return OK(try_attach(insns, end - insns));
}

int load_caller(int fn)
{
	/* A call by number has one argument more, so two are staged. */
	return load(CODE(GET(R1, 6), GET(R2, fn == ANYCALL_FN_SYSCALL ? 7 : 6),
			 KFUNC(ANYCALL_FN_STAGE), GET(R1, 1), GET(R2, 2), GET(R3, 3), GET(R4, 4),
			 GET(R5, 5), KFUNC(fn), PUT(0, R0), RETURN(0)));
}

int caller(int fn)
{
	if (!callers[fn])
		callers[fn] = OK(attach_and_close(load_caller(fn))) + 1;
	return callers[fn] - 1;
}

long call_by_name(struct step step)
{
	struct anycall_context context = {};

	memcpy(context.word, step.word, sizeof(step.word));
	return run(caller(step.word[0]), 0, context).context.word[0];
}

long call_by_number(struct step step)
{
	struct anycall_context context = {};

	memcpy(context.word + 1, step.word, sizeof(step.word));
	return run(caller(ANYCALL_FN_SYSCALL), 0, context).context.word[0];
}

char *reserve_window(void)
{
	unsigned long area = (unsigned long)allocate(2 * ANYCALL_WINDOW_SIZE, MAP_PRIVATE);

	return (char *)((area + ANYCALL_WINDOW_SIZE - 1) & ~(ANYCALL_WINDOW_SIZE - 1));
}

int grow_window(void *address, long size)
{
	struct anycall_window request = { .address = (unsigned long)address, .size = size };

	return errno_of(ioctl(device.fd, ANYCALL_IOC_WINDOW, &request));
}
