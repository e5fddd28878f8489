// SPDX-License-Identifier: MIT
/* Audit, ptrace, user dispatch and tracepoints: whoever watches system calls. */
#include <linux/audit.h>
#include <linux/netlink.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "filters.h"
#include "harness.h"

#define TRACEPOINTS "/sys/kernel/tracing/events/raw_syscalls/enable"

static int audit;

static void audit_send(int type, const void *data, size_t size)
{
	struct nlmsghdr header = { NLMSG_LENGTH(size), type, NLM_F_REQUEST, 0, 0 };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)data, size } };

	OK(sendmsg(audit, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0));
}

/* Discards records up to and including the first that matches. */
static bool audit_received(int type, const char *text)
{
	struct {
		struct nlmsghdr header;
		char text[9000];
	} record;
	ssize_t size;

	while ((size = recv(audit, &record, sizeof(record) - 1, MSG_DONTWAIT)) > 0) {
		record.text[size - sizeof(record.header)] = '\0';
		if (record.header.nlmsg_type == type && strstr(record.text, text))
			return true;
	}
	return false;
}

static void be_logged(void)
{
	filter_call(__NR_getppid, SECCOMP_RET_LOG, 0);
	filter_call(__NR_getpgrp, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_LOG);
	OK(KCALL(__NR_getppid));
	EQUAL(KCALL(__NR_getpgrp), -EDOM);
}

static void make_audited_calls(void)
{
	open_session();
	RUN(SCRIPT(STEP(__NR_mkdir, "made", 0700), STEP(__NR_rmdir, "absent"),
		   STEP(ANYCALL_FN_SYSCALL, __NR_rmdir, "made")));
	OK(symlink("native", "link"));
}

TEST(audit_records_each_call)
{
	static const int calls[] = { __NR_ioctl, __NR_mkdir, __NR_rmdir, __NR_symlink };
	struct audit_status status = { AUDIT_STATUS_ENABLED | AUDIT_STATUS_PID, 1,
				       .pid = getpid() };
	struct audit_rule_data rule = { .flags = AUDIT_FILTER_EXIT, .action = AUDIT_ALWAYS };
	char run_ioctl[32];

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		rule.mask[AUDIT_WORD(calls[i])] |= AUDIT_BIT(calls[i]);
	audit = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));
	audit_send(AUDIT_SET, &status, sizeof(status));
	audit_send(AUDIT_ADD_RULE, &rule, sizeof(rule));

	/* Only tasks that are created from now on are audited. */
	EQUAL(reap(spawn(make_audited_calls)), 0);
	snprintf(run_ioctl, sizeof(run_ioctl), " a1=%lx ", ANYCALL_IOC_RUN);
	AWAIT(audit_received(AUDIT_SYSCALL, run_ioctl));
	AWAIT(audit_received(AUDIT_SYSCALL, "syscall=83 success=yes exit=0"));
	AWAIT(audit_received(AUDIT_PATH, "name=\"made\""));
	AWAIT(audit_received(AUDIT_SYSCALL, "syscall=84 success=no exit=-2"));
	AWAIT(audit_received(AUDIT_SYSCALL, "syscall=84 success=yes exit=0"));
	AWAIT(audit_received(AUDIT_SYSCALL, "syscall=88 success=yes exit=0"));

	EQUAL(reap(spawn(be_logged)), 0);
	AWAIT(audit_received(AUDIT_SECCOMP, "syscall=110"));
	AWAIT(audit_received(AUDIT_SECCOMP, "syscall=111"));
}

static void be_traced(void)
{
	struct anycall_run request = { .program = SCRIPT(STEP(__NR_mkdir, "made", 0700)) };

	OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	raise(SIGSTOP);
	EQUAL(try_run(&request), -EPERM);
	EQUAL(errno_of(access("made", F_OK)), -ENOENT);
	/* A debugger that does not look at system calls is no obstacle. */
	raise(SIGSTOP);
	EQUAL(try_run(&request), 0);
	OK(access("made", F_OK));
}

TEST(ptrace_of_system_calls_refuses_runs)
{
	pid_t child = spawn(be_traced);
	int status, stops = 0;

	while (OK(waitpid(child, &status, 0)) && WIFSTOPPED(status)) {
		stops += WSTOPSIG(status) == SIGSTOP;
		OK(ptrace(stops == 1 ? PTRACE_SYSCALL : PTRACE_CONT, child, NULL, NULL));
	}
	EQUAL(status, 0);
	EQUAL(stops, 2);
}

TEST(user_dispatch_refuses_runs)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	struct anycall_run request = { .program = caller(__NR_getpid) };

	OK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
	EQUAL(try_run(&request), -EPERM);
	OK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0));
	EQUAL(try_run(&request), 0);
}

TEST(system_call_tracepoints_do_not_refuse_runs)
{
	write_file(TRACEPOINTS, "1");
	EQUAL(KCALL(__NR_getpid), getpid());
	write_file(TRACEPOINTS, "0");
}
