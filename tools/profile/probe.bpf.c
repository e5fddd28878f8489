// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counts the system calls of the followed processes, and looks at no other's.
 *
 * Unwinding a stack that has no frame pointers costs far more than a system call. So every
 * call is counted under a "site", a cheap key that mostly identifies its call path, and only
 * a site's first call and a thinning random choice of later ones send their stack to user
 * space. Each sample takes along the counts since the previous one. Totals are thus exact,
 * and paths that happen to share a site divide its counts in the right proportion.
 *
 * Mappings travel in the same ring, ahead of the samples, so that a stack can be unwound
 * after its process has gone.
 */
#include "kernel.bpf.h"
#include <asm/unistd_64.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include "record.h"

#define CLOCK_PROCESS_CPUTIME_ID 2
#define CLOCK_THREAD_CPUTIME_ID 3
#define RUSAGE_CHILDREN (-1)
#define CPUCLOCK_SCHED 2

#define KEY_WORDS 16
#define MAX_PATH_STEPS 64
/* A site's call number n is sampled with probability SAMPLE_SCALE / min(n, SAMPLE_SETTLED). */
#define SAMPLE_SCALE 4
#define SAMPLE_SETTLED 4096
#define STACK_CHUNK 2048
#define STACK_SMALL (4 << 10)
#define STACK_MEDIUM (16 << 10)
#define STACK_LARGE (96 << 10)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u64 burst_gap_ns;
__u64 last_space;
__u32 sites_created;

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct followed);
} tasks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SITES);
	__type(key, struct site_key);
	__type(value, struct site);
} sites SEC(".maps");

/* The spaces whose mappings user space knows, with their executable pages at that time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4 * MAX_SPACES);
	__type(key, __u64);
	__type(value, __u64);
} announced SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct totals);
} totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} ring SEC(".maps");

#define add_total(member, amount)                                        \
	do {                                                             \
		__u32 first = 0;                                         \
		struct totals *t = bpf_map_lookup_elem(&totals, &first); \
		if (t)                                                   \
			__sync_fetch_and_add(&t->member, amount);        \
	} while (0)

/* User space polls. A wake-up costs the traced thread microseconds, so it is a last resort. */
static __always_inline void submit(void *record)
{
	bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;

	bpf_ringbuf_submit(record, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline struct mount *real_mount(struct vfsmount *mnt)
{
	return (void *)mnt - bpf_core_field_offset(struct mount, mnt);
}

/*
 * Under overlayfs a mapping holds the lower file, and the path that the user knows is beside
 * it. FMODE_BACKING would tell, but its value changes between kernels.
 */
static __always_inline struct path *user_path(struct file *file)
{
	struct backing_file *backing = (void *)file;
	struct mount *mount = real_mount(BPF_CORE_READ(file, f_path.mnt));

	if (BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL &&
	    BPF_CORE_READ(backing, user_path.dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
		return &backing->user_path;
	return &file->f_path;
}

/* bpf_d_path() is not offered to tracepoints. */
static __always_inline void copy_path(struct mapping_record *record, struct path *path)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mount *root_mount = real_mount(BPF_CORE_READ(task, fs, root.mnt));
	struct dentry *root = BPF_CORE_READ(task, fs, root.dentry);
	struct mount *mount = real_mount(BPF_CORE_READ(path, mnt));
	struct dentry *dentry = BPF_CORE_READ(path, dentry);

	for (int step = 0; step < MAX_PATH_STEPS; step++) {
		/* Read back from the record, so that the verifier sees one state per step. */
		__u64 used = *(volatile __u64 *)&record->names_size;
		struct dentry *parent;
		long size;

		if (used >= MAX_PATH_BYTES || (dentry == root && mount == root_mount))
			return;
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			struct mount *above = BPF_CORE_READ(mount, mnt_parent);

			if (above == mount)
				return;
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = above;
			continue;
		}
		size = bpf_probe_read_kernel_str(record->names + used, MAX_NAME_BYTES,
						 BPF_CORE_READ(dentry, d_name.name));
		if (size < 0)
			return;
		record->names_size = used + size;
		parent = BPF_CORE_READ(dentry, d_parent);
		if (parent == dentry)
			return;
		dentry = parent;
	}
}

/* Global, so that it is verified once. Returns whether there was room in the ring. */
__noinline int send_mapping(__u64 space, __u64 vma_address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct vm_area_struct *vma = (void *)vma_address;
	struct file *file = BPF_CORE_READ(vma, vm_file);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 start = BPF_CORE_READ(vma, vm_start);
	struct mapping_record *record;

	if (!file && start != (__u64)BPF_CORE_READ(task, mm, context.vdso))
		return true;
	record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record)
		return false;

	record->type = file ? RECORD_FILE : RECORD_VDSO;
	record->pid = task->tgid;
	record->space = space;
	record->start = start;
	record->end = BPF_CORE_READ(vma, vm_end);
	record->offset = file ? BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT : 0;
	record->identity.inode = BPF_CORE_READ(inode, i_ino);
	record->identity.size = BPF_CORE_READ(inode, i_size);
	record->identity.mtime = 0;
	if (bpf_core_field_exists(inode->i_mtime_sec))
		record->identity.mtime = BPF_CORE_READ(inode, i_mtime_sec);
	record->names_size = 0;
	if (file)
		copy_path(record, user_path(file));
	submit(record);
	return true;
}

/* Returns whether user space knows the current mappings. The mmap lock may be busy. */
__noinline int announce(__u64 space)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *known = bpf_map_lookup_elem(&announced, &space);
	__u64 pages = task->mm->exec_vm;
	struct bpf_iter_task_vma it;
	struct vm_area_struct *vma;
	bool complete;

	if (known && *known == pages)
		return true;

	complete = bpf_iter_task_vma_new(&it, task, 0) == 0;
	while (complete && (vma = bpf_iter_task_vma_next(&it))) {
		__u64 address;

		if (!(vma->vm_flags & VM_EXEC))
			continue;
		/* A global function takes scalars, and this is how a pointer becomes one. */
		bpf_probe_read_kernel(&address, sizeof(address), &vma);
		complete = send_mapping(space, address);
	}
	bpf_iter_task_vma_destroy(&it);

	if (complete)
		bpf_map_update_elem(&announced, &space, &pages, BPF_ANY);
	return complete;
}

/* The C libraries keep a thread's control block just above its stack. */
static __always_inline __u64 stack_in_use(struct task_struct *task, __u64 start)
{
	__u64 as_main = task->mm->start_stack - start;
	__u64 as_thread = task->thread.fsbase - start;

	return as_main < as_thread ? as_main : as_thread;
}

static __always_inline void send_sample(struct pt_regs *regs, const struct site_key *key,
					struct site *site, const __u64 size)
{
	struct sample_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + size, 0);
	__u64 start = key->sp & -STACK_CHUNK;

	if (!record) {
		add_total(lost_samples, 1);
		return;
	}
	record->type = RECORD_SAMPLE;
	record->site = site->id;
	record->counts = __sync_lock_test_and_set(&site->counts, 0);
	record->key = *key;
	record->bp = regs->bp;
	record->stack_start = start;
	record->stack_size = size;
	/* In pieces, because the untouched pages of a big buffer cannot be read. */
	for (__u64 at = 0; at < size; at += STACK_CHUNK)
		bpf_probe_read_user(record->stack + at, STACK_CHUNK, (void *)(start + at));
	submit(record);
	site->sampled = true;
}

static __always_inline void sample(struct task_struct *task, struct pt_regs *regs,
				   const struct site_key *key, struct site *site)
{
	__u64 size = stack_in_use(task, key->sp & -STACK_CHUNK);

	if (!announce(key->space))
		add_total(lost_samples, 1);
	else if (size <= STACK_SMALL)
		send_sample(regs, key, site, STACK_SMALL);
	else if (size <= STACK_MEDIUM)
		send_sample(regs, key, site, STACK_MEDIUM);
	else
		send_sample(regs, key, site, STACK_LARGE);
}

/* Separates callers whose frames have the same size. Data would make a new site per call. */
__noinline __u32 hash_callers(__u64 sp)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 code = mm->start_code, size = mm->end_code - code;
	__u64 words[KEY_WORDS];
	__u32 hash = 0;

	bpf_probe_read_user(words, sizeof(words), (void *)sp);
	for (int i = 0; i < KEY_WORDS; i++) {
		if (words[i] - code < size)
			hash = (hash ^ words[i]) * 0x9e3779b1;
	}
	return hash;
}

/* A numbered CPU clock is taken to be the caller's own, as it is in Java. */
static __always_inline bool asks_about_self(unsigned long number, int subject)
{
	switch (number) {
	case __NR_getsid:
		return subject == 0;
	case __NR_getrusage:
		return subject != RUSAGE_CHILDREN;
	case __NR_clock_gettime:
		return subject == CLOCK_PROCESS_CPUTIME_ID || subject == CLOCK_THREAD_CPUTIME_ID ||
		       (subject < 0 && (subject & 3) == CPUCLOCK_SCHED);
	}
	return false;
}

/* Returns the call for a system call's number, and whether the allowlist has it. */
static __always_inline __u32 classify(struct task_struct *task, struct pt_regs *regs,
				      unsigned long number, bool *allowed)
{
	__u64 mask = 0;

	*allowed = false;
	if (number >= CALL_NUMBER || task->thread_info.status & TS_COMPAT)
		return CALL_FOREIGN;

#define PURE 0
#define PLAIN 0
#define MASK3 regs->r10
#define MASK4 regs->r8
#define MASK5 regs->r9
#define ANYCALL_SYSCALL(name, entry, arguments, kind) \
	case __NR_##name:                             \
		mask = kind;                          \
		barrier_var(mask);                    \
		break;

	switch (number) {
#include <anycall/syscalls.def>
	default:
		return number;
	}
	if (mask)
		return number | CALL_MASKED;

	*allowed = true;
	return asks_about_self(number, regs->di) ? number | CALL_ABOUT_SELF : number;
}

static __always_inline struct followed *follow(struct task_struct *task, __u64 space)
{
	struct followed *state =
		bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state) {
		add_total(lost_tasks, 1);
		return NULL;
	}
	state->space = space;
	add_total(threads, 1);
	return state;
}

static __always_inline __u64 new_space(void)
{
	return __sync_fetch_and_add(&last_space, 1) + 1;
}

/* Threads join at their first call, which also finds those that are older than the probe. */
static __always_inline struct followed *current_state(struct task_struct *task)
{
	struct followed *state = bpf_task_storage_get(&tasks, task, NULL, 0);

	if (state)
		return state->before_exec ? NULL : state;
	state = bpf_task_storage_get(&tasks, task->group_leader, NULL, 0);
	return state ? follow(task, state->space) : NULL;
}

__noinline int count_call(__u64 space, __u32 call, __u64 counts)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct site_key key = { space, regs->ip, regs->sp, hash_callers(regs->sp), call };
	struct site *site = bpf_map_lookup_elem(&sites, &key);
	__u64 seen;

	add_total(calls, 1);
	if (!site) {
		struct site fresh = { .id = __sync_fetch_and_add(&sites_created, 1) + 1 };

		bpf_map_update_elem(&sites, &key, &fresh, BPF_NOEXIST);
		site = bpf_map_lookup_elem(&sites, &key);
		if (!site) {
			add_total(lost_samples, 1);
			return 0;
		}
	}

	__sync_fetch_and_add(&site->counts, counts);
	seen = ++site->seen;
	if (seen > SAMPLE_SETTLED)
		seen = SAMPLE_SETTLED;
	if (!site->sampled || bpf_get_prandom_u32() * seen < (__u64)SAMPLE_SCALE << 32)
		sample(task, regs, &key, site);

	/* Another library may take the place of one of the same size. */
	if (call == __NR_mmap && regs->dx & PROT_EXEC)
		bpf_map_delete_elem(&announced, &key.space);
	return 0;
}

/* BPF_PROG() declares a parameter of its own. */
#pragma clang diagnostic ignored "-Wunused-parameter"

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct followed *state = current_state(task);
	__u64 counts = COUNT_CALL;
	bool allowed;
	__u32 call;

	if (!state)
		return 0;
	call = classify(task, regs, number, &allowed);
	if (allowed && state->in_burst && bpf_ktime_get_ns() - state->returned_ns < burst_gap_ns)
		counts += COUNT_CHAINED;
	state->in_burst = allowed;
	count_call(state->space, call, counts);
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return)
{
	struct followed *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), NULL, 0);

	if (state)
		state->returned_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child)
{
	struct task_struct *parent = bpf_get_current_task_btf();

	if (child->tgid != parent->tgid && current_state(parent) && follow(child, new_space()))
		add_total(processes, 1);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec)
{
	struct followed *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), NULL, 0);

	if (state) {
		state->space = new_space();
		state->before_exec = false;
	}
	return 0;
}

/* The scheduler's own accounting also sees threads that make no calls. */
SEC("tp_btf/sched_stat_runtime")
int BPF_PROG(on_runtime, struct task_struct *task, __u64 ns)
{
	struct followed *state = bpf_task_storage_get(&tasks, task->group_leader, NULL, 0);

	if (state && !state->before_exec)
		add_total(cpu_ns, ns);
	return 0;
}
