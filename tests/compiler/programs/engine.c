// SPDX-License-Identifier: MIT
/* Usage: engine STEP... Each step is a name and a number. Prints each result. */
#include <anycall.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

ANYCALL static long burst(long count)
{
	long good = 0;

	while (count--)
		good += getppid() >= 0;
	return good;
}

static long bursts_of_one(long count)
{
	long good = 0;

	while (count--)
		good += burst(1);
	return good;
}

ANYCALL static long rounds(long count)
{
	unsigned long value = 1;

	while (count--)
		value = value * 5 + (value >> 7);
	return (long)(value >> 1);
}

ANYCALL static long naps(long count)
{
	long slept = 0;

	while (count--)
		slept += usleep(10000) == 0;
	return slept;
}

ANYCALL static long sum_of(const unsigned char *bytes, long count)
{
	long sum = 0;

	for (long i = 0; i < count; i += 4096)
		sum += bytes[i];
	return sum;
}

static long allocate(long mebibytes)
{
	unsigned char *block;
	long sum;

	if (!mebibytes)
		return 0;
	block = anycall_malloc(1 << 20);
	sum = sum_of(memset(block, 1, 1 << 20), 1 << 20) + allocate(mebibytes - 1);
	anycall_free(block);
	return sum;
}

ANYCALL static long runaway(long depth)
{
	volatile char padding[50000];

	padding[0] = 1;
	return depth ? runaway(depth - 1) / 2 + padding[0] : 0;
}

/* Kills the process at any call but the few that it is about to make itself. */
static long confine(long how)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(getppid),
		ALLOW(write),
		ALLOW(writev),
		ALLOW(exit_group),
		ALLOW(read),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };
	long result = SYS_seccomp;
	scmp_filter_ctx library;

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	switch (how) {
	case 0:
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
	case 1:
		return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
	case 2:
		library = seccomp_init(SCMP_ACT_ALLOW);
		seccomp_rule_add(library, SCMP_ACT_KILL_PROCESS, SYS_ioctl, 0);
		return seccomp_load(library);
	default:
		__asm__ volatile("syscall"
				 : "+a"(result)
				 : "D"((long)SECCOMP_SET_MODE_FILTER), "S"(0L), "d"(&filter)
				 : "rcx", "r11", "memory");
		return result;
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		long (*run)(long number);
	} steps[] = {
		{ "burst", burst },	{ "ones", bursts_of_one }, { "rounds", rounds },
		{ "naps", naps },	{ "allocate", allocate },  { "confine", confine },
		{ "runaway", runaway },
	};
	static char buffer[BUFSIZ];

	setvbuf(stdout, buffer, _IOLBF, sizeof(buffer));
	for (int i = 1; i + 1 < argc; i += 2)
		for (size_t j = 0; j < sizeof(steps) / sizeof(steps[0]); j++)
			if (strcmp(argv[i], steps[j].name) == 0)
				printf("%ld\n", steps[j].run(strtol(argv[i + 1], NULL, 10)));
}
