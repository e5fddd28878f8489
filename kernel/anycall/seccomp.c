// SPDX-License-Identifier: GPL-2.0
/*
 * Evaluates the calling thread's seccomp filters, without acting on the verdict.
 *
 * The kernel's own entry point reads the call from the user's registers, and may end the
 * thread while we hold references. So we walk the filters ourselves. Their structure is
 * private to kernel/seccomp.c; its layout is read from the running kernel's BTF.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/filter.h>
#include <linux/mman.h>
#include <linux/nospec.h>
#include <linux/ptrace.h>
#include <linux/seccomp.h>
#include <linux/socket.h>
#include <asm/unistd.h>

#include "anycall.h"
#include "symbols.h"

#ifdef CONFIG_SECCOMP_FILTER

static struct {
	int log, cache, prev, prog;
} offsets __ro_after_init;

#define FIELD(filter, type, name) ((type *)((void *)(filter) + offsets.name))

/* Returns the offset in bytes of a member of @type, or a negative errno. */
static int __init offset_of(const struct btf *btf, const struct btf_type *type, const char *name)
{
	const struct btf_member *member;
	u32 i;

	for_each_member(i, type, member) {
		if (!strcmp(imported(btf_name_by_offset)(btf, member->name_off), name))
			return __btf_member_bitfield_size(type, member) ?
				       -EINVAL :
				       __btf_member_bit_offset(type, member) / 8;
	}
	return -ENOENT;
}

int __init anycall_seccomp_init(void)
{
	const struct btf_type *filter, *cache;
	struct btf *btf, *cache_btf;
	int id, cache_id, allow = -ENOENT;

	id = imported(bpf_find_btf_id)("seccomp_filter", BTF_KIND_STRUCT, &btf);
	if (id < 0)
		goto unsupported;
	filter = btf_type_by_id(btf, id);
	offsets.log = offset_of(btf, filter, "log");
	offsets.cache = offset_of(btf, filter, "cache");
	offsets.prev = offset_of(btf, filter, "prev");
	offsets.prog = offset_of(btf, filter, "prog");
	imported(btf_put)(btf);

	cache_id = imported(bpf_find_btf_id)("action_cache", BTF_KIND_STRUCT, &cache_btf);
	if (cache_id >= 0) {
		cache = btf_type_by_id(cache_btf, cache_id);
		allow = offset_of(cache_btf, cache, "allow_native");
		imported(btf_put)(cache_btf);
	}
	if (!allow && (offsets.log | offsets.cache | offsets.prev | offsets.prog) >= 0)
		return 0;
unsupported:
	pr_err("this kernel is not supported: struct seccomp_filter has changed\n");
	return -EINVAL;
}

/* Returns the strictest verdict, and sets @log if its filter asks for a log. */
u32 anycall_seccomp_verdict(unsigned int nr, const struct pt_regs *regs, bool *log)
{
	u32 strictest = SECCOMP_RET_ALLOW;
	struct seccomp_filter *filter;
	struct seccomp_data data;

	if (IS_ENABLED(CONFIG_CHECKPOINT_RESTORE) && unlikely(current->ptrace & PT_SUSPEND_SECCOMP))
		return SECCOMP_RET_ALLOW;

	/* Pairs with seccomp_assign_mode(): a sibling's TSYNC sets the filter, then the flag. */
	smp_rmb();
	filter = READ_ONCE(current->seccomp.filter);
	if (current->seccomp.mode != SECCOMP_MODE_FILTER || !filter)
		return SECCOMP_RET_KILL_PROCESS;
	if (nr < NR_syscalls &&
	    test_bit(array_index_nospec(nr, NR_syscalls), FIELD(filter, unsigned long, cache)))
		return SECCOMP_RET_ALLOW;

	data = (struct seccomp_data){
		.nr = nr,
		.arch = AUDIT_ARCH_X86_64,
		.instruction_pointer = current_pt_regs()->ip,
		.args = { regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9 },
	};
	for (; filter; filter = *FIELD(filter, struct seccomp_filter *, prev)) {
		u32 verdict =
			bpf_prog_run_pin_on_cpu(*FIELD(filter, struct bpf_prog *, prog), &data);

		if ((s32)(verdict & SECCOMP_RET_ACTION_FULL) <
		    (s32)(strictest & SECCOMP_RET_ACTION_FULL)) {
			strictest = verdict;
			*log = *FIELD(filter, bool, log);
		}
	}
	return strictest;
}

#else

int __init anycall_seccomp_init(void)
{
	return 0;
}

u32 anycall_seccomp_verdict(unsigned int nr, const struct pt_regs *regs, bool *log)
{
	return SECCOMP_RET_KILL_PROCESS;
}

#endif

/* The calls that a loader makes, with the arguments that filters commonly test. */
static const struct {
	u32 bit, nr;
	u32 arguments[4];
} setup_calls[] = {
	{ ANYCALL_DENIED_IOCTL, __NR_ioctl, { 3, ANYCALL_IOC_ATTACH } },
	{ ANYCALL_DENIED_IOCTL, __NR_ioctl, { 3, ANYCALL_IOC_WINDOW } },
	{ ANYCALL_DENIED_IOCTL, __NR_ioctl, { 3, ANYCALL_IOC_RUN } },
	{ ANYCALL_DENIED_BPF, __NR_bpf, { BPF_PROG_LOAD } },
	{ ANYCALL_DENIED_BPF, __NR_bpf, { BPF_BTF_GET_FD_BY_ID } },
	{ ANYCALL_DENIED_MEMORY,
	  __NR_mmap,
	  { 0, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ ANYCALL_DENIED_MEMORY, __NR_munmap, { 0, PAGE_SIZE } },
	{ ANYCALL_DENIED_MEMORY, __NR_mprotect, { 0, PAGE_SIZE, PROT_READ | PROT_WRITE } },
	{ ANYCALL_DENIED_MEMORY, __NR_madvise, { 0, PAGE_SIZE, MADV_WIPEONFORK } },
	{ ANYCALL_DENIED_FILES, __NR_openat, { AT_FDCWD, 0, O_RDWR | O_CLOEXEC } },
	{ ANYCALL_DENIED_FILES, __NR_close, { 3 } },
	{ ANYCALL_DENIED_FILES, __NR_fcntl, { 3, F_DUPFD_CLOEXEC } },
	{ ANYCALL_DENIED_FILES, __NR_fstat, { 3 } },
	{ ANYCALL_DENIED_FILES, __NR_prlimit64, { 0, RLIMIT_NOFILE } },
	{ ANYCALL_DENIED_SOCKET, __NR_socket, { AF_UNIX } },
	{ ANYCALL_DENIED_SOCKET, __NR_connect, { 3 } },
	{ ANYCALL_DENIED_SOCKET, __NR_sendmsg, { 3 } },
	{ ANYCALL_DENIED_SOCKET, __NR_recvmsg, { 3 } },
	{ ANYCALL_DENIED_SOCKET, __NR_setsockopt, { 3 } },
};

/* Lets a confined process learn, without dying of it, that it had better stay native. */
u32 anycall_seccomp_denied(void)
{
	u32 denied = 0;

	if (!(anycall_syscall_work() & SYSCALL_WORK_SECCOMP))
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(setup_calls); i++) {
		const u32 *arguments = setup_calls[i].arguments;
		struct pt_regs regs = {
			.di = arguments[0],
			.si = arguments[1],
			.dx = arguments[2],
			.r10 = arguments[3],
		};
		bool log;
		u32 action = anycall_seccomp_verdict(setup_calls[i].nr, &regs, &log) &
			     SECCOMP_RET_ACTION_FULL;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
			denied |= setup_calls[i].bit;
	}
	return denied;
}
