// SPDX-License-Identifier: MIT
/* Fastcalls are no way around seccomp or a tracer, and survive a debugger. */
#include "harness.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>

static void deny_fastcalls(unsigned int flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FASTCALL_SYSCALL_NR, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (flags ? ENOSYS : EDOM)),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	EQUAL(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program), 0);
}

SCENARIO(seccomp_filter)
{
	struct function probe = open_function("probe");
	struct fastcall *handle;
	pid_t child;

	FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), EFAULT);
	CHECK(probe_works(probe.slot));
	deny_fastcalls(0);
	EQUAL(fastcall0(probe.slot), -EDOM);
	EQUAL(fastcall_open("probe", &handle), -EPERM);
	child = checked_fork();
	if (!child)
		_exit(fastcall_open("probe", &handle) != -EPERM);
	reap(child);
}

SCENARIO(seccomp_strict)
{
	pid_t child = checked_fork();
	int status;

	if (!child) {
		struct function probe = open_function("probe");

		CHECK(probe_works(probe.slot));
		EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), 0);
		fastcall0(probe.slot);
		syscall(SYS_exit, 0);
	}
	EQUAL(waitpid(child, &status, 0), child);
	EQUAL(status, SIGKILL);
}

SCENARIO(seccomp_races)
{
	struct function probe = open_function("probe");
	volatile long *calls = map_region(probe, 0);
	struct caller caller;
	long last;

	start_caller(&caller, probe.slot);
	await_progress(&caller.hits);
	deny_fastcalls(SECCOMP_FILTER_FLAG_TSYNC);
	last = *calls;
	await_progress(&caller.misses);
	EQUAL(*calls, last);
	stop_caller(&caller);
}

static int confine_self(void *unused __attribute__((unused)))
{
	deny_fastcalls(0);
	return syscall(SYS_kill, syscall(SYS_getpid), SIGSTOP);
}

/* Another process on the same address space can call the same table. */
SCENARIO(seccomp_in_sibling)
{
	static char stack[65536] __attribute__((aligned(16)));
	struct function probe = open_function("probe");
	pid_t child = clone(confine_self, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	struct fastcall *handle;

	EQUAL(waitpid(child, NULL, WUNTRACED), child);
	CHECK(!probe_works(probe.slot));
	EQUAL(fastcall_open("probe", &handle), -EPERM);
	kill(child, SIGCONT);
	reap(child);
	CHECK(probe_works(open_function("probe").slot));
}

static struct user_regs_struct resume(pid_t child, int request, int *status)
{
	struct user_regs_struct registers;

	EQUAL(ptrace(request, child, 0, 0), 0);
	EQUAL(waitpid(child, status, 0), child);
	EQUAL(ptrace(PTRACE_GETREGS, child, 0, &registers), 0);
	return registers;
}

static void attach_to_stopped(pid_t child)
{
	int status;

	EQUAL(waitpid(child, NULL, WUNTRACED), child);
	EQUAL(ptrace(PTRACE_ATTACH, child, 0, 0), 0);
	EQUAL(waitpid(child, &status, 0), child);
	CHECK(WIFSTOPPED(status));
}

static void let_go(pid_t child)
{
	kill(child, SIGCONT);
	EQUAL(ptrace(PTRACE_DETACH, child, 0, 0), 0);
	reap(child);
}

SCENARIO(syscall_tracing)
{
	pid_t child = checked_fork();
	int status, seen = 0;

	if (!child) {
		struct function probe = open_function("probe");
		struct fastcall *handle;

		CHECK(probe_works(probe.slot));
		raise(SIGSTOP);
		CHECK(!probe_works(probe.slot));
		EQUAL(fastcall_open("probe", &handle), -EPERM);
		getppid();
		_exit(!probe_works(open_function("probe").slot));
	}
	attach_to_stopped(child);
	for (long number = 0; number != SYS_getppid;) {
		number = resume(child, PTRACE_SYSCALL, &status).orig_rax;
		seen += number == FASTCALL_SYSCALL_NR;
	}
	EQUAL(seen, 2);
	let_go(child);
}

SCENARIO(single_stepping)
{
	pid_t child = checked_fork();
	struct user_regs_struct now = {};
	int status;

	if (!child) {
		struct function probe = open_function("probe");

		syscall(SYS_kill, getpid(), SIGSTOP);
		_exit(!probe_works(probe.slot) || *(long *)map_region(probe, 0) != 1);
	}
	attach_to_stopped(child);
	while (now.rax != FASTCALL_SYSCALL_NR)
		now = resume(child, PTRACE_SINGLESTEP, &status);
	while (now.rax == FASTCALL_SYSCALL_NR) {
		now = resume(child, PTRACE_SINGLESTEP, &status);
		EQUAL(WSTOPSIG(status), SIGTRAP);
		CHECK((long)now.rip > 0);
	}
	CHECK((long)now.rax != -ENOSYS);
	let_go(child);
}

static volatile sig_atomic_t traps;

static void count_trap(int signal __attribute__((unused)))
{
	traps++;
}

/* A load of SS holds the trap back, so that it arrives on the entry's first instruction. */
SCENARIO(trap_flag)
{
	long result = FASTCALL_SYSCALL_NR, slot = open_function("probe").slot;
	long a = 0, b = 0;

	signal(SIGTRAP, count_trap);
	__asm__ volatile("lea -128(%%rsp), %%rsp; xor %%r10d, %%r10d; mov %%ss, %%ecx\n"
			 "pushf; orl $0x100, (%%rsp); popf; nop\n"
			 "mov %%ecx, %%ss; syscall\n"
			 "pushf; andl $~0x100, (%%rsp); popf; lea 128(%%rsp), %%rsp"
			 : "+a"(result), "+D"(slot), "+S"(a), "+d"(b)
			 :
			 : "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
	EQUAL(result, 0x5a5a);
	CHECK(traps >= 3);
}
