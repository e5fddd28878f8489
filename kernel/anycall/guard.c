// SPDX-License-Identifier: GPL-2.0
/*
 * The slow path: what the kernel's entry and exit code does around a system call.
 *
 * Seccomp, audit, rescheduling and task work are done here. Signals can be delivered only
 * by a real return to user space, so they end the run.
 */
#include <linux/jiffies.h>
#include <linux/seccomp.h>

#include "anycall.h"
#include "symbols.h"

/* How long a program that cannot be resumed may keep a signal, or a freezer, waiting. */
#define SIGNAL_PATIENCE (HZ / 10)

/* Has this and every later call of the run return @result. */
static long refuse_calls(struct anycall_state *state, int result)
{
	state->cookie = ~anycall_cookie;
	state->refusal = result;
	return result;
}

static bool resumable(const struct anycall_state *state)
{
	return state->request.flags & ANYCALL_RUN_RESUMABLE;
}

static long stop(struct anycall_state *state, enum anycall_stop why)
{
	state->request.stop = why;
	return refuse_calls(state, ANYCALL_STOPPED);
}

static void run_task_work(struct anycall_state *state)
{
	if (task_work_pending(current)) {
		/* Task work may be another BPF program, which must not find this run. */
		current->bpf_ctx = NULL;
		imported(task_work_run)();
		current->bpf_ctx = &state->link;
	}
}

/* Reschedules and runs task work. Returns true if the thread must return to user space. */
bool anycall_exit_work(struct anycall_state *state)
{
	if (read_thread_flags() & ANYCALL_RESCHED)
		schedule();

	/* The barrier in the test pairs with task_work_add(), as in resume_user_mode_work(). */
	if (test_and_clear_thread_flag(TIF_NOTIFY_RESUME)) {
		state->notify_resume = true;
		run_task_work(state);
	}
#ifdef CONFIG_BLK_CGROUP
	/* The I/O controller collects its delay on the way out. */
	if (current->throttle_disk)
		return true;
#endif
	return signal_pending(current);
}

long anycall_refusal(void)
{
	struct anycall_state *state = anycall_current();

	if (!state)
		return -EPERM;
	/* The program may ignore the error and go on until its loop budget is spent. */
	cond_resched();
	return state->refusal;
}

/* For a call that only user space can make. */
long anycall_decline(struct anycall_state *state)
{
	return resumable(state) ? stop(state, ANYCALL_STOP_DECLINED) : anycall_after_call(-EPERM);
}

static bool is_restart(long result)
{
	return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
	       result == -ERESTART_RESTARTBLOCK;
}

/*
 * signal_pending() also stands for urgent task work, such as io_uring's, and for a signal that
 * another thread has taken. A process sees neither, so they are settled as in get_signal().
 */
static bool has_real_signal(struct anycall_state *state)
{
	if (test_thread_flag(TIF_NOTIFY_SIGNAL)) {
		clear_notify_signal();
		run_task_work(state);
	}
	guard(spinlock_irq)(&current->sighand->siglock);
	recalc_sigpending();
	return task_sigpending(current);
}

static long stop_with_result(struct anycall_state *state, long result)
{
	state->request.stop_result = result;
	return stop(state, ANYCALL_STOP_COMPLETED);
}

long anycall_after_call(long result)
{
	struct anycall_state *state = (struct anycall_state *)current->bpf_ctx;

	if (!anycall_exit_work(state))
		return result;

	if (resumable(state)) {
		if (!is_restart(result))
			return stop_with_result(state, result);
		state->restart = result;
		return stop(state, ANYCALL_STOP_INTERRUPTED);
	}

	if (!has_real_signal(state)) {
		state->signal_deadline = 0;
		return result;
	}
	if (!state->signal_deadline)
		state->signal_deadline = (jiffies + SIGNAL_PATIENCE) | 1;
	if (fatal_signal_pending(current) || time_after(jiffies, state->signal_deadline))
		refuse_calls(state, -EINTR);
	return is_restart(result) ? -EINTR : result;
}

static long call(struct anycall_state *state, unsigned int nr, unsigned long work)
{
	state->request.calls++;
#ifdef CONFIG_AUDITSYSCALL
	if ((work & SYSCALL_WORK_SYSCALL_AUDIT) && audit_context()) {
		const struct pt_regs *regs = &state->regs;
		long result;

		/* Records do not nest, so the ioctl's own is written before the first call's. */
		if (!state->audit_closed)
			imported(__audit_syscall_exit)(1, 0);
		state->audit_closed = true;
		imported(__audit_syscall_entry)(nr, regs->di, regs->si, regs->dx, regs->r10);
		result = anycall_dispatch(state, nr);
		imported(__audit_syscall_exit)(!IS_ERR_VALUE(result), result);
		return result;
	}
#endif
	return anycall_dispatch(state, nr);
}

static long restart_call(struct anycall_state *state, unsigned int nr, long code)
{
	long result;

	if (code != -ERESTART_RESTARTBLOCK)
		return call(state, nr, anycall_syscall_work());
	current->bpf_ctx = NULL;
	result = current->restart_block.fn(&current->restart_block);
	current->bpf_ctx = &state->link;
	return result;
}

/* Ends a call that has left work for the way out, or has returned ANYCALL_STOPPED itself. */
long anycall_complete(long result, unsigned int nr)
{
	struct anycall_state *state = (struct anycall_state *)current->bpf_ctx;

	if (result == ANYCALL_STOPPED && resumable(state))
		return stop_with_result(state, result);
	for (;;) {
		/* Otherwise a restart code is an ordinary result, as of lseek() in /proc/PID/mem. */
		bool interrupted = signal_pending(current);

		result = anycall_after_call(result);
		if (!interrupted || !is_restart(result))
			return result;
		result = restart_call(state, nr, result);
	}
}

static void log_verdict(unsigned int nr, int signal, u32 action)
{
#ifdef CONFIG_AUDITSYSCALL
	imported(audit_seccomp)(nr, signal, action);
#endif
}

/* Acts on a seccomp verdict that forbids the call. */
static long deny(struct anycall_state *state, unsigned int nr, u32 verdict, bool log)
{
	u32 action = verdict & SECCOMP_RET_ACTION_FULL;
	u32 data = verdict & SECCOMP_RET_DATA;
	bool fatal = action != SECCOMP_RET_TRAP;

	if (action == SECCOMP_RET_ERRNO) {
		if (log)
			log_verdict(nr, 0, action);
		return anycall_after_call(-(long)min_t(u32, data, MAX_ERRNO));
	}

	/* The other actions work on the registers of a real system call. */
	if (resumable(state) || action == SECCOMP_RET_TRACE || action == SECCOMP_RET_USER_NOTIF)
		return anycall_decline(state);

	/* A thread cannot exit from under a BPF program, so either kill takes the process. */
	if (fatal || log)
		log_verdict(nr, fatal ? SIGSYS : 0, action);
	imported(force_sig_seccomp)(nr, data, fatal);
	return refuse_calls(state, -ENOSYS);
}

long anycall_call_guarded(struct anycall_state *state, unsigned int nr)
{
	unsigned long work = anycall_syscall_work();
	long result;

	if (work & ANYCALL_WATCHED)
		return anycall_decline(state);

	if (work & SYSCALL_WORK_SECCOMP) {
		bool log = false;
		u32 verdict = anycall_seccomp_verdict(nr, &state->regs, &log);
		u32 action = verdict & SECCOMP_RET_ACTION_FULL;

		if (action == SECCOMP_RET_LOG)
			log_verdict(nr, 0, action);
		else if (action != SECCOMP_RET_ALLOW)
			return deny(state, nr, verdict, log);
	}

	result = call(state, nr, work);
	if (read_thread_flags() & ANYCALL_EXIT_WORK || result == ANYCALL_STOPPED)
		return anycall_complete(result, nr);
	return result;
}
