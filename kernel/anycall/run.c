// SPDX-License-Identifier: GPL-2.0
/*
 * Runs programs.
 *
 * A program runs as plain process context: no RCU lock, no CPU pinning. It may therefore
 * sleep for ever in a call without holding anybody up. vet.c admits only programs that need
 * neither.
 */
#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/rcupdate.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "anycall.h"

unsigned long anycall_cookie __ro_after_init;

/*
 * For so few bytes, unrolled moves cost a fraction of copy_from_user(), and with GCC 12 less
 * than half of unsafe_get_user(). @access is the label of the move that may fault.
 */
/* clang-format off */
#define COPY_REQUEST(access)						\
	".set .Lword, 0\n"						\
	".rept %c[words]\n"						\
	"1:	movq 8 * .Lword(%[from]), %%rax\n"			\
	"2:	movq %%rax, 8 * .Lword(%[to])\n"			\
	_ASM_EXTABLE_UA(access, (%l[fault]))				\
	".set .Lword, .Lword + 1\n"					\
	".endr"

static __always_inline int copy_request(void *to, const void *from, bool to_user)
{
	/* The window is only named, so it need not go back. */
	enum { IN = sizeof(struct anycall_run) / 8, OUT = offsetof(struct anycall_run, window) / 8 };

	/* It goes back to where it came from, so the address is checked once. */
	if (to_user)
		__uaccess_begin();
	else if (!user_access_begin((void __user *)from, sizeof(struct anycall_run)))
		return -EFAULT;
	if (to_user)
		asm goto(COPY_REQUEST(2b) : : [to] "r" (to), [from] "r" (from), [words] "i" (OUT)
			 : "rax", "memory" : fault);
	else
		asm goto(COPY_REQUEST(1b) : : [to] "r" (to), [from] "r" (from), [words] "i" (IN)
			 : "rax", "memory" : fault);
	user_access_end();
	return 0;
fault:
	user_access_end();
	return -EFAULT;
}

/* clang-format on */

/* Clearing all of @state would be a twentieth of an entry. Calls read only these registers. */
static __always_inline void init_state(struct anycall_state *state, struct file *file)
{
	struct pt_regs *regs = &state->regs;

	state->session = file->private_data;
	regs->di = 0;
	regs->si = 0;
	regs->dx = 0;
	regs->r10 = 0;
	regs->r8 = 0;
	regs->r9 = 0;
	memset_startat(state, 0, refusal);
}

/* Gives the session to the caller's address space, unless another has it. */
int anycall_claim(struct anycall_session *session)
{
	struct mm_struct *owner = READ_ONCE(session->mm);

	if (unlikely(!owner)) {
		owner = cmpxchg(&session->mm, NULL, current->mm);
		if (!owner) {
			mmgrab(current->mm);
			return 0;
		}
	}
	return owner == current->mm ? 0 : -ESTALE;
}

static __always_inline bool find_program(struct anycall_session *session, u32 index,
					 struct bpf_prog **prog)
{
	/* Pairs with the release in attach(). */
	u32 count = smp_load_acquire(&session->nr_programs);
	struct bpf_prog ***pages = session->programs;

	if (index >= count)
		return false;
	index = array_index_nospec(index, count);
	*prog = pages[index / ANYCALL_PROGRAMS_PER_PAGE][index % ANYCALL_PROGRAMS_PER_PAGE];
	return true;
}

static __always_inline long run_rounds(struct anycall_state *state)
{
	struct anycall_session *session = state->session;
	struct anycall_run *request = &state->request;

	for (;;) {
		struct bpf_prog *prog;
		u32 result;

		if (unlikely(!find_program(session, request->program, &prog)))
			return -ENOENT;
		/* Not bpf_prog_run(), whose statistics need a pinned CPU. */
		result = prog->bpf_func(&request->context, prog->insnsi);
		request->rounds++;
		if (result - ANYCALL_AGAIN >= ANYCALL_PROGRAMS_MAX || request->stop) {
			request->result = result;
			return state->restart;
		}

		request->program = result - ANYCALL_AGAIN;
		rcu_tasks_classic_qs(current, false);
		/* Whatever stops a run's calls leaves a signal pending, so this ends it too. */
		if (unlikely(read_thread_flags() & ANYCALL_EXIT_WORK) && anycall_exit_work(state))
			return restart_syscall();
	}
}

static __always_inline long admit(struct anycall_session *session, struct anycall_run *request)
{
	if (request->flags & ~ANYCALL_RUN_RESUMABLE)
		return -EINVAL;
	if (anycall_syscall_work() & ANYCALL_WATCHED)
		return -EPERM;
	if (request->window && request->window != READ_ONCE(session->view.address))
		return -EBADF;
	return likely(READ_ONCE(session->mm) == current->mm) ? 0 : anycall_claim(session);
}

static __always_inline long ioctl_run(struct file *file, struct anycall_run __user *user)
{
	struct anycall_state state __uninitialized;
	long result;

	if (copy_request(&state.request, (__force void *)user, false))
		return -EFAULT;
	init_state(&state, file);

	if (unlikely(state.request.stop)) {
		if (state.request.stop != ANYCALL_STOP_INTERRUPTED)
			return -EINVAL;
		/* The kernel restarted us for an interrupted call, which is to be made again. */
		return put_user(ANYCALL_STOP_DECLINED, &user->stop);
	}

	result = admit(state.session, &state.request);
	if (result)
		return result;

	/* The program may close our descriptor, and fdget() may have taken no reference. */
	get_file(file);
	state.cookie = anycall_cookie;
	current->bpf_ctx = &state.link;
	state.request.entries++;
	result = run_rounds(&state);
	current->bpf_ctx = NULL;
	/* A stale copy of the secret could make another kind of context look like a run. */
	WRITE_ONCE(state.cookie, 0);
	fput(file);

	if (state.notify_resume)
		set_thread_flag(TIF_NOTIFY_RESUME);
	return copy_request((__force void *)user, &state.request, true) ?: result;
}

long anycall_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	void __user *user = (void __user *)argument;

	if (unlikely(command != ANYCALL_IOC_RUN))
		return anycall_ioctl_setup(file, command, user);
	return ioctl_run(file, user);
}
