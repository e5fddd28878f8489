/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ANYCALL_MODULE_H
#define ANYCALL_MODULE_H

#include <linux/bpf.h>
#include <linux/mutex.h>
#include <linux/preempt.h>
#include <linux/sched.h>
#include <anycall/abi.h>

#include "compat.h"

struct anycall_mapping;

#define ANYCALL_PROGRAMS_PER_PAGE (PAGE_SIZE / sizeof(struct bpf_prog *))

/**
 * struct anycall_view - the kernel's mapping of a session's window
 * @base: ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK bytes, or NULL. Set once, with release
 *	order, after @address.
 * @address: where the process has the window
 * @pages: the @pinned user pages that @base maps. After them it maps @scratch over and over.
 * @capacity: of @pages
 * @pinned: only grows
 * @scratch: private to the session, so it holds only what its programs wrote
 */
struct anycall_view {
	u8 *base;
	u64 address;
	struct page **pages;
	unsigned long capacity;
	unsigned long pinned;
	struct page *scratch;
};

/**
 * struct anycall_session - one open of the device
 * @lock: serialises attaching and growing the window. Runs take no lock: nothing is removed
 *	from a session before its file is released, and each run holds the file.
 * @mm: the owner, set once and held with mmgrab()
 * @nr_programs: stored with release order, after the program
 * @view: the window
 * @programs: pages of programs, each of which is held
 */
struct anycall_session {
	struct mutex lock; /* see above */
	struct mm_struct *mm;
	u32 nr_programs;
	struct anycall_view view;
	struct bpf_prog **programs[ANYCALL_PROGRAMS_MAX / ANYCALL_PROGRAMS_PER_PAGE];
};

/**
 * struct anycall_state - a run in progress, on the stack of its ioctl
 * @link: what current->bpf_ctx points to, except during calls and task work. It is empty.
 * @cookie: anycall_cookie while calls may be made, and its complement once they may not.
 *	Every other kind of bpf_run_ctx has at least this word, and none can hold the secret.
 * @session: the session
 * @request: the kernel's copy of the ioctl's argument
 * @regs: the argument registers of the next call
 * @refusal: what calls return once @cookie is complemented
 * @restart: the restart code of an interrupted call, for the ioctl to return
 * @map_error: why the last anycall_map() failed
 * @handles: mappings held
 * @signal_deadline: in jiffies, or 0 until a pending signal has been seen
 * @notify_resume: TIF_NOTIFY_RESUME was taken off, and must be put back
 * @audit_closed: the ioctl's own audit record has been written
 *
 * Only the thread itself touches it. The fields from @refusal on start as zero.
 */
struct anycall_state {
	struct bpf_run_ctx link;
	unsigned long cookie;
	struct anycall_session *session;
	struct anycall_run request;
	struct pt_regs regs;
	int refusal;
	int restart;
	int map_error;
	unsigned int handles;
	unsigned long signal_deadline;
	bool notify_resume;
	bool audit_closed;
};

/* With any of these, somebody expects to see each system call at the kernel's entry. */
#define ANYCALL_WATCHED \
	(SYSCALL_WORK_SYSCALL_TRACE | SYSCALL_WORK_SYSCALL_EMU | SYSCALL_WORK_SYSCALL_USER_DISPATCH)
#define ANYCALL_GUARDED (ANYCALL_WATCHED | SYSCALL_WORK_SECCOMP | SYSCALL_WORK_SYSCALL_AUDIT)

#define ANYCALL_RESCHED (_TIF_NEED_RESCHED | _TIF_NEED_RESCHED_LAZY)
/* What a return to user space would have attended to. */
#define ANYCALL_EXIT_WORK \
	(ANYCALL_RESCHED | _TIF_SIGPENDING | _TIF_NOTIFY_SIGNAL | _TIF_NOTIFY_RESUME)

extern unsigned long anycall_cookie;

/*
 * Any SEC("syscall") program can name our kfuncs, so each starts here. A timer callback
 * that interrupts a run finds that run in current, but in atomic context. With PREEMPT_RT
 * only the count of soft interrupts shows that.
 */
static __always_inline struct anycall_state *anycall_state_with(unsigned long cookie)
{
	struct anycall_state *state = (struct anycall_state *)current->bpf_ctx;

	if (unlikely(!state || state->cookie != cookie || preempt_count()))
		return NULL;
	if (IS_ENABLED(CONFIG_PREEMPT_RT) && softirq_count())
		return NULL;
	return state;
}

/* The calling thread's run, if it may make calls. */
static __always_inline struct anycall_state *anycall_running(void)
{
	return anycall_state_with(anycall_cookie);
}

/* The calling thread's run, even if it has been stopped. */
static inline struct anycall_state *anycall_current(void)
{
	return anycall_running() ?: anycall_state_with(~anycall_cookie);
}

static __always_inline unsigned long anycall_syscall_work(void)
{
	return READ_ONCE(current_thread_info()->syscall_work);
}

/* calls.c */
int anycall_calls_init(void);
long anycall_dispatch(struct anycall_state *state, unsigned int nr);

/* guard.c */
long anycall_refusal(void);
long anycall_decline(struct anycall_state *state);
long anycall_call_guarded(struct anycall_state *state, unsigned int nr);
long anycall_after_call(long result);
long anycall_complete(long result, unsigned int nr);
bool anycall_exit_work(struct anycall_state *state);

/* kfuncs.c */
extern struct anycall_info anycall_info;
int anycall_kfuncs_init(void);

/* main.c */
long anycall_ioctl_setup(struct file *file, unsigned int command, void __user *user);

/* memory.c */
u8 *anycall_mapped(struct anycall_mapping *mapping, const u64 rdwr_buf_size);

/* run.c */
int anycall_claim(struct anycall_session *session);
long anycall_ioctl(struct file *file, unsigned int command, unsigned long argument);

/* seccomp.c */
int anycall_seccomp_init(void);
u32 anycall_seccomp_verdict(unsigned int nr, const struct pt_regs *regs, bool *log);
u32 anycall_seccomp_denied(void);

/* vet.c */
void anycall_vet_init(void);
struct bpf_prog *anycall_get_vetted(int fd);
void anycall_put_vetted(struct bpf_prog *prog);

/* window.c */
int anycall_pin(u64 address, unsigned long count, struct page **pages);
void anycall_unpin(struct mm_struct *mm, unsigned long count, struct page **pages);
long anycall_ioctl_window(struct anycall_session *session, struct anycall_window __user *user);
void anycall_window_release(struct anycall_session *session);

#endif /* ANYCALL_MODULE_H */
