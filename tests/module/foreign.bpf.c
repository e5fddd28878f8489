// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Programs for foreign.c. They use the kernel's own kfuncs or BTF maps, so libbpf loads them. */

/* libc's kernel headers may or may not have it, and the verifier knows it by name. */
#define bpf_wq bpf_wq_of_libc
#include <linux/bpf.h>
#undef bpf_wq

#include <bpf/bpf_helpers.h>

#include "foreign.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct bpf_wq {
	__u64 opaque[2];
};

typedef int callback(void *map, int *key, void *value);

extern long anycall_sys_getpid(void) __ksym;
extern void bpf_rcu_read_lock(void) __ksym;
extern void bpf_rcu_read_unlock(void) __ksym;
extern int bpf_wq_init(struct bpf_wq *wq, void *map, unsigned int flags) __ksym;
extern int bpf_wq_start(struct bpf_wq *wq, unsigned int flags) __ksym;

#ifdef IMPLICIT_ARGUMENTS
extern int bpf_wq_set_callback(struct bpf_wq *wq, callback *fn, unsigned int flags) __ksym;
#else
extern int bpf_wq_set_callback_impl(struct bpf_wq *wq, callback *fn, unsigned int flags,
				    void *aux) __ksym;
#define bpf_wq_set_callback(wq, fn, flags) bpf_wq_set_callback_impl(wq, fn, flags, NULL)
#endif

struct deferred {
	struct bpf_timer timer;
	struct bpf_wq work;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, struct deferred);
} deferred SEC(".maps");

struct tally tally;

static __always_inline struct deferred *get_deferred(void)
{
	int key = 0;

	return bpf_map_lookup_elem(&deferred, &key);
}

static int on_work(void *map __attribute__((unused)), int *key __attribute__((unused)),
		   void *value __attribute__((unused)))
{
	tally.result = anycall_sys_getpid();
	tally.callbacks++;
	return 0;
}

SEC("?syscall")
int start_work(void)
{
	struct deferred *slot = get_deferred();

	return !slot || bpf_wq_init(&slot->work, &deferred, 0) ||
	       bpf_wq_set_callback(&slot->work, on_work, 0) || bpf_wq_start(&slot->work, 0);
}

static int on_timer(void *map __attribute__((unused)), int *key __attribute__((unused)),
		    struct deferred *slot)
{
	long result = anycall_sys_getpid();

	if (tally.result <= 0)
		tally.result = result;
	if ((int)bpf_get_current_pid_tgid() == tally.runner)
		tally.callbacks++;
	bpf_timer_start(&slot->timer, 2000000, 0);
	return 0;
}

SEC("?syscall")
int start_timer(void)
{
	struct deferred *slot = get_deferred();

	return !slot || bpf_timer_init(&slot->timer, &deferred, 1) ||
	       bpf_timer_set_callback(&slot->timer, on_timer) ||
	       bpf_timer_start(&slot->timer, 2000000, 0);
}

SEC("?syscall")
int use_timer_map(void)
{
	return !get_deferred();
}

SEC("?syscall")
int use_kernel_kfunc(void)
{
	bpf_rcu_read_lock();
	bpf_rcu_read_unlock();
	return 0;
}
