/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The few kernel definitions that the hooks need. libbpf finds the real offsets at load time. */
#ifndef BYPASS_KERNEL_BPF_H
#define BYPASS_KERNEL_BPF_H

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/sched.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x4
#define PF_USER_WORKER 0x4000 /* a thread of io_uring or vhost, which never enters user space */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__u32 val;
} kuid_t;

struct list_head {
	struct list_head *next;
};

struct uid_gid_map {
	__u32 nr_extents;
};

struct user_namespace {
	struct uid_gid_map uid_map;
	struct uid_gid_map gid_map;
};

struct cred {
	kuid_t euid;
	struct user_namespace *user_ns;
};

struct upid {
	int nr;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	atomic_t mm_users;
};

struct signal_struct {
	atomic_t live;
	struct list_head thread_head;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	unsigned int flags;
	int pid;
	int tgid;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct pid *thread_pid;
	struct list_head thread_node;
	const struct cred *real_cred;
	struct signal_struct *signal;
	struct thread_struct thread;
};

#pragma clang attribute pop

extern struct task_struct *bpf_task_from_pid(int pid) __ksym;
extern struct task_struct *bpf_task_from_vpid(int pid) __ksym __weak; /* since 6.13 */
extern void bpf_task_release(struct task_struct *task) __ksym;
extern void bpf_rcu_read_lock(void) __ksym;
extern void bpf_rcu_read_unlock(void) __ksym;

/* change_pid() gained a first argument in 6.15. The task is still third from last. */
static __always_inline struct task_struct *task_of_change_pid(void *context)
{
	__u64 task = 0;

	bpf_get_func_arg(context, bpf_get_func_arg_cnt(context) - 3, &task);
	return (struct task_struct *)task;
}

/* What gettid() tells @task. */
static __always_inline __u32 own_thread_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);
	struct upid *own = (void *)(numbers + BPF_CORE_READ(pid, level) *
						      (__u64)bpf_core_type_size(struct upid));

	return BPF_CORE_READ(own, nr);
}

#endif /* BYPASS_KERNEL_BPF_H */
