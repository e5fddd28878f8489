// SPDX-License-Identifier: MIT
/* The caller's credentials, namespaces, limits and LSM rules apply, and not the loader's. */
#include <linux/landlock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "filters.h"
#include "harness.h"

TEST(credentials_apply)
{
	write_file("secret", "x");
	OK(chmod("secret", 0600));
	OK(KCALL(__NR_open, "secret", O_RDONLY));
	OK(KCALL(__NR_kill, 1, 0));
	caller(__NR_getuid), caller(__NR_geteuid), caller(__NR_chown), caller(ANYCALL_FN_SYSCALL);

	OK(setresuid(0, 5, 0));
	EQUAL(KCALL(__NR_getuid), 0);
	EQUAL(KCALL(__NR_geteuid), 5);
	OK(setresuid(0, 0, 0));

	become_nobody();
	EQUAL(KCALL(__NR_getuid), NOBODY);
	EQUAL(KCALL(__NR_open, "secret", O_RDONLY), -EACCES);
	EQUAL(KCALL_BY_NUMBER(__NR_open, "secret", O_RDONLY), -EACCES);
	EQUAL(KCALL(__NR_chown, "secret", NOBODY, NOBODY), -EPERM);
	EQUAL(KCALL(__NR_kill, 1, 0), -EPERM);
	/* Nor can the caller load a program of its own. */
	EQUAL(anycall_device_btf(&device), -EPERM);
	EQUAL(load(CODE(KFUNC(__NR_getpid), EXIT)), -EPERM);
}

/* The kernel waives these checks for a task that seems to be inside a BPF program. */
TEST(socket_options_need_their_capabilities)
{
	static const struct {
		int level, name;
	} options[] = {
		{ SOL_SOCKET, SO_MARK },
		{ SOL_SOCKET, SO_RCVBUFFORCE },
		{ IPPROTO_IP, IP_TRANSPARENT },
		{ IPPROTO_TCP, TCP_REPAIR },
	};
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0)), one = 1;

	EQUAL(KCALL(__NR_setsockopt, fd, SOL_SOCKET, SO_MARK, &one, sizeof(one)), 0);
	caller(ANYCALL_FN_SYSCALL);
	/* Once on the fast path, and once under a filter. */
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	become_nobody();
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
			struct step step = STEP(__NR_setsockopt, fd, options[i].level,
						options[i].name, &one, sizeof(one));

			EQUAL(call_by_name(step), -EPERM);
			EQUAL(call_by_number(step), -EPERM);
		}
		filter_call(__NR_getppid, SECCOMP_RET_LOG, 0);
	}
}

static void look_around_namespaces(void)
{
	struct utsname system = {};

	OK(sethostname("inside", 6));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	OK(mount("empty", "covered", "tmpfs", 0, NULL));
	EQUAL(KCALL(__NR_getpid), 1);
	EQUAL(KCALL(__NR_uname, &system), 0);
	EQUAL(strcmp(system.nodename, "inside"), 0);
	EQUAL(KCALL(__NR_access, "covered/file", F_OK), -ENOENT);

	caller(__NR_getuid), caller(__NR_mknod);
	OK(unshare(CLONE_NEWUSER));
	EQUAL(KCALL(__NR_getuid), NOBODY);
	EQUAL(KCALL(__NR_mknod, "null", S_IFCHR | 0600, 0x103), -EPERM);
}

TEST(namespaces_apply)
{
	OK(mkdir("covered", 0755));
	write_file("covered/file", "");
	OK(unshare(CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWNS));
	EQUAL(reap(spawn(look_around_namespaces)), 0);
}

TEST(resource_limits_apply)
{
	int fd = OK(creat("file", 0600));

	caller(__NR_write), caller(__NR_dup);
	catch_signal(SIGXFSZ, 0);
	OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, 4 }));
	EQUAL(KCALL(__NR_write, fd, "too long", 8), 4);
	EQUAL(KCALL(__NR_write, fd, "too long", 8), -EFBIG);
	EQUAL(signals_caught, 1);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ fd + 1, fd + 1 }));
	EQUAL(KCALL(__NR_dup, fd), -EMFILE);
}

TEST(landlock_applies)
{
	struct landlock_ruleset_attr handled = { LANDLOCK_ACCESS_FS_READ_FILE };
	struct landlock_path_beneath_attr rule = { .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE };
	int ruleset = OK(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));

	write_file("open", "");
	write_file("closed", "");
	OK(KCALL(__NR_open, "closed", O_RDONLY));
	rule.parent_fd = OK(open("open", O_PATH));
	OK(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
	OK(syscall(SYS_landlock_restrict_self, ruleset, 0));
	OK(KCALL(__NR_open, "open", O_RDONLY));
	EQUAL(KCALL(__NR_open, "closed", O_RDONLY), -EACCES);
}
