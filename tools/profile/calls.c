// SPDX-License-Identifier: MIT
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "calls.h"
#include "record.h"

const char *call_name(uint32_t call, char buffer[CALL_NAME_SIZE])
{
	int number = call & CALL_NUMBER;
	char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, number);

	if (call == CALL_FOREIGN)
		snprintf(buffer, CALL_NAME_SIZE, "32-bit or invalid call");
	else if (name)
		snprintf(buffer, CALL_NAME_SIZE, "%s%s", name,
			 call & CALL_MASKED ? " with a signal mask" : "");
	else
		snprintf(buffer, CALL_NAME_SIZE, "syscall_%d", number);
	free(name);
	return buffer;
}

bool call_is_allowed(uint32_t call)
{
	static const bool allowed[CALL_NUMBER + 1] = {
#define ANYCALL_SYSCALL(name, entry, arguments, kind) [__NR_##name] = true,
#include <anycall/syscalls.def>
	};

	return allowed[call & CALL_NUMBER] && !(call & CALL_MASKED);
}

bool call_has_bypass(uint32_t call)
{
	switch (call) {
	case __NR_getpid:
	case __NR_gettid:
	case __NR_getppid:
	case __NR_getuid:
	case __NR_geteuid:
	case __NR_getgid:
	case __NR_getegid:
	case __NR_getpgrp:
	case __NR_getresuid:
	case __NR_getresgid:
	case __NR_getsid | CALL_ABOUT_SELF:
	case __NR_getrusage | CALL_ABOUT_SELF:
	case __NR_clock_gettime | CALL_ABOUT_SELF:
		return true;
	}
	return false;
}

bool call_is_transfer(uint32_t call)
{
	switch (call) {
	case __NR_read:
	case __NR_write:
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_readv:
	case __NR_writev:
	case __NR_recvfrom:
	case __NR_sendto:
	case __NR_getrandom:
		return true;
	}
	return false;
}
