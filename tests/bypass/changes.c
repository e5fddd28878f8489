// SPDX-License-Identifier: MIT
/* Every way of changing credentials, group, parent or namespace. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "probe.h"

#define NOBODY 65534

#define AFTER(change)              \
	do {                       \
		CHECK(change);     \
		expect_bypassed(); \
	} while (0)

/* Runs @body in a child, which leads no group and no session. */
static void in_child(void (*body)(void))
{
	pid_t child = fork();

	if (!child) {
		expect_bypassed();
		body();
		_exit(0);
	}
	expect_success(child);
}

static void change_ids(void)
{
	AFTER(!setegid(11));
	AFTER(!setregid(12, 13));
	AFTER(!setresgid(14, 15, 16));
	AFTER(!setgid(NOBODY));
	AFTER(!seteuid(21));
	AFTER(!seteuid(0));
	AFTER(!setreuid(22, 0));
	AFTER(!setresuid(23, 0, 24));
	AFTER(setfsuid(25) == 0);
	AFTER(!setuid(NOBODY));
	AFTER(setuid(0) == -1);
}

CASE("root", libc_credentials)
{
	in_child(change_ids);
}

static void change_ids_raw(void)
{
	AFTER(!raw_syscall(SYS_setregid, 12, 13));
	AFTER(!raw_syscall(SYS_setresgid, 14, 15, 16));
	AFTER(!raw_syscall(SYS_setgid, 17));
	AFTER(!raw_syscall(SYS_setreuid, 22, 0));
	AFTER(!raw_syscall(SYS_setresuid, 23, 0, 24));
	AFTER(!raw_syscall(SYS_setuid, 25));
}

CASE("root", raw_credentials)
{
	in_child(change_ids_raw);
}

static struct gate go, done;

static void *become_another_user(void *unused)
{
	expect_bypassed();
	AFTER(!raw_syscall(SYS_setresuid, 31, 32, 33));
	return unused;
}

static void *check_twice(void *unused)
{
	expect_bypassed();
	open_gate(&done);
	pass_gate(&go);
	expect_bypassed();
	return unused;
}

CASE("root", credentials_of_threads)
{
	pthread_t thread;

	go = new_gate();
	done = new_gate();
	expect_bypassed();
	CHECK(!pthread_create(&thread, NULL, become_another_user, NULL));
	AFTER(!pthread_join(thread, NULL));

	/* libc has every thread change, from a signal handler. */
	CHECK(!pthread_create(&thread, NULL, check_twice, NULL));
	pass_gate(&done);
	AFTER(!setgid(41));
	open_gate(&go);
	CHECK(!pthread_join(thread, NULL));
}

static void change_group(void)
{
	pid_t first = raw_syscall(SYS_getpgrp);

	AFTER(!setpgid(0, 0));
	AFTER(!raw_syscall(SYS_setpgid, 0, first));
	AFTER(raw_syscall(SYS_setsid) > 0);
	CHECK(getsid(getppid()) == raw_syscall(SYS_getsid, getppid()));
	CHECK(getsid(getppid()) != getsid(0));
}

CASE("any", own_group_and_session)
{
	in_child(change_group);
}

CASE("any", group_changed_by_the_parent)
{
	pid_t child;

	go = new_gate();
	done = new_gate();
	child = fork();
	if (!child) {
		check_twice(NULL);
		_exit(0);
	}
	pass_gate(&done);
	CHECK(!setpgid(child, child));
	open_gate(&go);
	expect_success(child);
}

/* Spins, so as to ask all through the parent's exit. */
static void outlive_parent(pid_t parent)
{
	expect_bypassed();
	open_gate(&done);
	while (raw_syscall(SYS_getppid) == parent)
		expect_exact(1);
	expect_bypassed();
}

#define ORPHANS 6

CASE("any", parent_exits)
{
	pid_t parent;
	int status;

	done = new_gate();
	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	parent = fork();
	if (!parent) {
		parent = raw_syscall(SYS_getpid);
		for (int i = 0; i < ORPHANS; i++) {
			if (!fork()) {
				outlive_parent(parent);
				_exit(0);
			}
		}
		for (int i = 0; i < ORPHANS; i++)
			pass_gate(&done);
		_exit(0);
	}
	for (int i = 0; i <= ORPHANS; i++)
		CHECK(wait(&status) > 0 && status == 0);
}

static void *fork_and_leave(void *unused)
{
	pid_t parent = raw_syscall(SYS_getpid);

	if (!fork()) {
		check_twice(NULL);
		outlive_parent(parent);
		_exit(0);
	}
	pass_gate(&done);
	return unused;
}

/* The child passes to another thread of its parent, and must then watch that one. */
CASE("any", parent_exits_thread_by_thread)
{
	pthread_t thread;
	int status;

	go = new_gate();
	done = new_gate();
	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (!fork()) {
		CHECK(!pthread_create(&thread, NULL, fork_and_leave, NULL));
		CHECK(!pthread_join(thread, NULL));
		open_gate(&go);
		pass_gate(&done);
		raise(SIGKILL);
	}
	CHECK(wait(&status) > 0 && status == SIGKILL);
	CHECK(wait(&status) > 0 && status == 0);
}

static void *fork_and_execute(void *unused)
{
	pid_t parent = raw_syscall(SYS_getpid);

	if (!fork()) {
		outlive_parent(parent);
		_exit(0);
	}
	pass_gate(&done);
	execl("/bin/true", "true", NULL);
	CHECK(!"exec");
	return unused;
}

/* The thread keeps its child, but takes the id of its leader. */
CASE("any", parent_thread_calls_exec)
{
	pthread_t thread;
	int status;

	done = new_gate();
	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (!fork()) {
		CHECK(!pthread_create(&thread, NULL, fork_and_execute, NULL));
		pthread_join(thread, NULL);
	}
	for (int i = 0; i < 2; i++)
		CHECK(wait(&status) > 0 && status == 0);
}

static void make_sibling(void)
{
	if (!raw_syscall(SYS_clone, CLONE_PARENT | SIGCHLD))
		finish_child();
}

CASE("any", clone_parent)
{
	int status;

	in_child(make_sibling);
	CHECK(wait(&status) > 0 && status == 0);
}

static void fork_twice(void)
{
	CHECK(getpid() == 1 && getppid() == 0);
	in_child(expect_bypassed);
}

CASE("root", pid_namespace)
{
	expect_bypassed();
	AFTER(!unshare(CLONE_NEWPID));
	in_child(fork_twice);
}

CASE("root", other_namespaces)
{
	CHECK(!unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWTIME));
	in_child(expect_bypassed);
}

static void write_map(pid_t pid, const char *name, const char *text)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	fd = open(path, O_WRONLY);
	CHECK(fd >= 0 && write(fd, text, strlen(text)) > 0 && !close(fd));
}

/* Writing the maps changes every id, and passes no hook. */
CASE("root", user_namespace)
{
	char path[64];
	pid_t child;

	go = new_gate();
	done = new_gate();
	child = fork();
	if (!child) {
		expect_bypassed();
		CHECK(!unshare(CLONE_NEWUSER));
		for (int i = 0; i < 2; i++) {
			expect_exact(EAGER);
			open_gate(&done);
			pass_gate(&go);
		}
		CHECK(getuid() == 1000 && getgid() == 2000);
		finish_child();
	}
	pass_gate(&done);
	write_map(child, "uid_map", "1000 0 1");
	open_gate(&go);
	pass_gate(&done);
	write_map(child, "gid_map", "2000 0 1");

	expect_bypassed();
	snprintf(path, sizeof(path), "/proc/%d/ns/user", child);
	AFTER(!setns(open(path, O_RDONLY), CLONE_NEWUSER));
	CHECK(getuid() == 1000);
	open_gate(&go);
	expect_success(child);
}

CASE("root", without_privilege)
{
	CHECK(!setresgid(NOBODY, NOBODY, NOBODY) && !setresuid(NOBODY, NOBODY, NOBODY));
	expect_bypassed();
}
