// SPDX-License-Identifier: GPL-2.0
/*
 * One kfunc for each allowed system call.
 *
 * The usual call tests three things: that it comes from a run, that nothing guards the
 * thread's system calls, and afterwards that no work waits for a return to user space.
 * All else is in guard.c.
 */
#include <linux/nospec.h>
#include <asm/unistd.h>

#include "anycall.h"
#include "symbols.h"

enum kind {
	FORBIDDEN,
	PURE,
	PLAIN,
	MASK3,
	MASK4,
	MASK5
};

typedef long entry_point(const struct pt_regs *regs);

#define ANYCALL_SYSCALL(name, entry, arguments, kind) \
	DEFINE_STATIC_CALL_NULL(anycall_entry_##name, entry_point);
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL

static const struct anycall_binding entries[] __initconst = {
#define ANYCALL_SYSCALL(name, entry, arguments, kind) \
	ANYCALL_BINDING("__x64_sys_" #entry, anycall_entry_##name)
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
};

static const u8 kinds[ANYCALL_NR_SYSCALLS] = {
#define ANYCALL_SYSCALL(name, entry, arguments, kind) [__NR_##name] = kind,
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
};

int __init anycall_calls_init(void)
{
	return anycall_bind(entries, ARRAY_SIZE(entries));
}

/* A run cannot be seen from inside its calls, so it has to refuse a nested one itself. */
static __always_inline bool starts_run(unsigned int nr, const struct pt_regs *regs)
{
	return nr == __NR_ioctl && (u32)regs->si == ANYCALL_IOC_RUN;
}

/*
 * Every call is made through one of these. Kernel code takes a task with a bpf_ctx for a
 * privileged BPF helper: setsockopt(), for one, then skips its capability checks and does not
 * lock the socket. So the run is hidden from all but the calls that only read an id.
 */
#define ANYCALL_SYSCALL(name, entry, arguments, kind)                          \
	static __always_inline long invoke_##name(struct anycall_state *state) \
	{                                                                      \
		long result;                                                   \
		if (unlikely(starts_run(__NR_##name, &state->regs)))           \
			return -EBUSY;                                         \
		if (kind != PURE)                                              \
			current->bpf_ctx = NULL;                               \
		result = static_call(anycall_entry_##name)(&state->regs);      \
		if (kind != PURE)                                              \
			current->bpf_ctx = &state->link;                       \
		return result;                                                 \
	}
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL

/* Makes a call by number, without the checks of guard.c. */
long anycall_dispatch(struct anycall_state *state, unsigned int nr)
{
	switch (nr) {
#define ANYCALL_SYSCALL(name, entry, arguments, kind) \
	case __NR_##name:                             \
		return invoke_##name(state);
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
	default:
		return -ENOSYS;
	}
}

/* pselect6 takes a structure that points to the mask. The structure itself must be NULL. */
static __always_inline bool sets_signal_mask(enum kind kind, const struct pt_regs *regs)
{
	return (kind == MASK3 && regs->r10) || (kind == MASK4 && regs->r8) ||
	       (kind == MASK5 && regs->r9);
}

static __always_inline void set_arguments(struct pt_regs *regs, int count, u64 a, u64 b, u64 c,
					  u64 d, u64 e)
{
	if (count > 0)
		regs->di = a;
	if (count > 1)
		regs->si = b;
	if (count > 2)
		regs->dx = c;
	if (count > 3)
		regs->r10 = d;
	if (count > 4)
		regs->r8 = e;
}

/* An unsigned offset, a negated process group or a driver's result can be any number. */
static __always_inline bool looks_stopped(unsigned int nr, long result)
{
	return (nr == __NR_lseek || nr == __NR_fcntl || nr == __NR_ioctl) &&
	       result == ANYCALL_STOPPED;
}

static __always_inline long finish(unsigned int nr, long result)
{
	if (unlikely(read_thread_flags() & ANYCALL_EXIT_WORK || looks_stopped(nr, result)))
		return anycall_complete(result, nr);
	return result;
}

#define PARAMETERS0 void
#define PARAMETERS1 u64 a
#define PARAMETERS2 PARAMETERS1, u64 b
#define PARAMETERS3 PARAMETERS2, u64 c
#define PARAMETERS4 PARAMETERS3, u64 d
#define PARAMETERS5 PARAMETERS4, u64 e
#define PARAMETERS6 PARAMETERS5
#define ARGUMENTS0 0, 0, 0, 0, 0
#define ARGUMENTS1 a, 0, 0, 0, 0
#define ARGUMENTS2 a, b, 0, 0, 0
#define ARGUMENTS3 a, b, c, 0, 0
#define ARGUMENTS4 a, b, c, d, 0
#define ARGUMENTS5 a, b, c, d, e
#define ARGUMENTS6 ARGUMENTS5

__bpf_kfunc_start_defs();

#define ANYCALL_SYSCALL(name, entry, count, kind)                        \
	__bpf_kfunc long anycall_sys_##name(PARAMETERS##count)           \
	{                                                                \
		struct anycall_state *state = anycall_running();         \
		if (!state)                                              \
			return anycall_refusal();                        \
		set_arguments(&state->regs, count, ARGUMENTS##count);    \
		if (unlikely(sets_signal_mask(kind, &state->regs)))      \
			return anycall_decline(state);                   \
		if (unlikely(anycall_syscall_work() & ANYCALL_GUARDED))  \
			return anycall_call_guarded(state, __NR_##name); \
		state->request.calls++;                                  \
		return finish(__NR_##name, invoke_##name(state));        \
	}
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL

__bpf_kfunc long anycall_syscall(u64 nr, u64 a, u64 b, u64 c, u64 d)
{
	struct anycall_state *state = anycall_running();
	enum kind kind = FORBIDDEN;

	if (!state)
		return anycall_refusal();
	if (nr < ANYCALL_NR_SYSCALLS) {
		nr = array_index_nospec(nr, ANYCALL_NR_SYSCALLS);
		kind = kinds[nr];
	}
	if (kind == FORBIDDEN && !(state->request.flags & ANYCALL_RUN_RESUMABLE))
		return -ENOSYS;
	set_arguments(&state->regs, 4, ARGUMENTS4);
	if (kind == FORBIDDEN || sets_signal_mask(kind, &state->regs))
		return anycall_decline(state);
	return anycall_call_guarded(state, nr);
}

__bpf_kfunc void anycall_stage(u64 e, u64 f)
{
	struct anycall_state *state = anycall_running();

	if (state) {
		state->regs.r8 = e;
		state->regs.r9 = f;
	}
}

__bpf_kfunc_end_defs();
