// SPDX-License-Identifier: MIT
/* Usage: cases                  lists the cases
 *        cases NAME CLASSES     runs one, with a bit set for each class that must be bypassed
 */
#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

#define PATIENCE_NS 60000000000LL
#define STACK_SIZE (256 << 10)
#define SYSCALL_INSTRUCTION_SIZE 2

extern const struct test_case __start_cases[], __stop_cases[];

unsigned int served;

void fail(const char *file, int line, const char *what)
{
	dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno %d)\n", file, line, what, errno);
	/* A child or a raw thread may be the one that fails, while others wait for it. */
	kill(0, SIGKILL);
	_exit(1);
}

long long clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	CHECK(raw_syscall(SYS_clock_gettime, clock, &now) == 0);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static __thread volatile char dispatch;

/* Notes that a system call was attempted, and has it made after all. */
static void on_system_call(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)signal;
	dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
	registers[REG_RIP] -= SYSCALL_INSTRUCTION_SIZE;
	registers[REG_RAX] = info->si_syscall;
}

bool stays_in_user_space(void (*call)(void))
{
	bool stayed;

	CHECK(!raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0,
			   &dispatch));
	dispatch = SYSCALL_DISPATCH_FILTER_BLOCK;
	call();
	stayed = dispatch == SYSCALL_DISPATCH_FILTER_BLOCK;
	dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
	CHECK(!raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF));
	return stayed;
}

void wait_for_bypass(void (*call)(void))
{
	long long deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;

	for (int burst = EAGER;; burst += burst < 100000 ? burst : 0) {
		for (int i = 0; i < burst; i++)
			call();
		if (stays_in_user_space(call))
			return;
		CHECK(clock_ns(CLOCK_MONOTONIC) < deadline);
	}
}

#define SIMPLE_CALL(name, ...)                  \
	static long library_##name(void)        \
	{                                       \
		return name(__VA_ARGS__);       \
	}                                       \
	static long kernel_##name(void)         \
	{                                       \
		return raw_syscall(SYS_##name); \
	}

#define TRIPLE_CALL(name)                                                           \
	static long library_##name(void)                                            \
	{                                                                           \
		unsigned int ids[3];                                                \
                                                                                    \
		return name(ids, ids + 1, ids + 2) ?: fold(ids);                    \
	}                                                                           \
	static long kernel_##name(void)                                             \
	{                                                                           \
		unsigned int ids[3] = { 0 };                                        \
                                                                                    \
		return raw_syscall(SYS_##name, ids, ids + 1, ids + 2) ?: fold(ids); \
	}

static long fold(const unsigned int *ids)
{
	return (long)ids[0] << 40 ^ (long)ids[1] << 20 ^ ids[2];
}

/* clang-format off */
SIMPLE_CALL(getpid)
SIMPLE_CALL(gettid)
SIMPLE_CALL(getppid)
SIMPLE_CALL(getuid)
SIMPLE_CALL(geteuid)
SIMPLE_CALL(getgid)
SIMPLE_CALL(getegid)
SIMPLE_CALL(getpgrp)
SIMPLE_CALL(getsid, 0)
TRIPLE_CALL(getresuid)
TRIPLE_CALL(getresgid)

#define ROW(name, class) { #name, class, library_##name, kernel_##name }

static const struct call {
	const char *name;
	enum bypass_class class;
	long (*library)(void);
	long (*kernel)(void);
} calls[] = {
	ROW(getpid, BYPASS_SELF), ROW(gettid, BYPASS_SELF), ROW(getppid, BYPASS_PARENT),
	ROW(getuid, BYPASS_CREDS), ROW(geteuid, BYPASS_CREDS), ROW(getresuid, BYPASS_CREDS),
	ROW(getgid, BYPASS_CREDS), ROW(getegid, BYPASS_CREDS), ROW(getresgid, BYPASS_CREDS),
	ROW(getpgrp, BYPASS_GROUP), ROW(getsid, BYPASS_GROUP), {},
};
/* clang-format on */

/* Another process may be changing the answer, so it has to match the one before or after. */
void expect_exact(int rounds)
{
	while (rounds--) {
		for (const struct call *call = calls; call->name; call++) {
			long before = call->kernel(), answer = call->library();

			if (answer != before && answer != call->kernel())
				fail(call->name, answer, "differs from the system call");
		}
	}
}

static __thread const struct call *chosen;

static void make_chosen_call(void)
{
	chosen->library();
}

static void expect_classes(unsigned int classes)
{
	expect_exact(2);
	for (chosen = calls; chosen->name; chosen++) {
		if (classes & BYPASS_BIT(chosen->class)) {
			wait_for_bypass(make_chosen_call);
			continue;
		}
		for (int i = 0; i < EAGER; i++)
			make_chosen_call();
		if (stays_in_user_space(make_chosen_call))
			fail(chosen->name, 0, "was bypassed");
	}
	expect_exact(2);
}

void expect_bypassed(void)
{
	expect_classes(served);
}

void expect_passed_through(void)
{
	expect_classes(0);
}

void finish_child(void)
{
	expect_bypassed();
	_exit(0);
}

void expect_success(pid_t child)
{
	int status;

	CHECK(child > 0);
	while (waitpid(child, &status, __WALL) != child)
		CHECK(errno == EINTR);
	CHECK(status == 0);
}

struct gate new_gate(void)
{
	struct gate gate;

	CHECK(pipe(gate.ends) == 0);
	return gate;
}

void open_gate(const struct gate *gate)
{
	CHECK(raw_syscall(SYS_write, gate->ends[1], "", 1) == 1);
}

void pass_gate(const struct gate *gate)
{
	char byte;

	CHECK(raw_syscall(SYS_read, gate->ends[0], &byte, 1) == 1);
}

void *new_stack(void)
{
	char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	CHECK(stack != MAP_FAILED);
	return stack + STACK_SIZE;
}

pid_t raw_clone(unsigned long flags, int (*body)(void *), void *argument)
{
	long result = SYS_clone;

	__asm__ volatile("syscall\n"
			 "test %%rax, %%rax\n"
			 "jnz 1f\n"
			 "mov %%rdx, %%rdi\n"
			 "call *%%rbx\n"
			 "mov %%eax, %%edi\n"
			 "mov %[exit], %%eax\n"
			 "syscall\n"
			 "1:"
			 : "+a"(result)
			 : "D"(flags), "S"(new_stack()), "d"(argument),
			   "b"(body), [exit] "i"(SYS_exit)
			 : "rcx", "r11", "memory");
	CHECK(result > 0);
	return result;
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_system_call, .sa_flags = SA_SIGINFO };

	/* So that fail() ends nothing but this case. */
	CHECK(getpgid(0) == raw_syscall(SYS_getpid) || setpgid(0, 0) == 0);
	/* A system call in a handler that interrupted this one would be fatal. */
	sigfillset(&action.sa_mask);
	CHECK(sigaction(SIGSYS, &action, NULL) == 0);
	for (const struct test_case *each = __start_cases; each < __stop_cases; each++) {
		if (argc < 3) {
			printf("%s %s\n", each->name, each->needs);
		} else if (strcmp(argv[1], each->name) == 0) {
			served = atoi(argv[2]);
			each->run();
			return 0;
		}
	}
	return argc >= 3;
}
