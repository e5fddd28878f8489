// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The hooks that keep each enrolled process's page true, and the program by which the service
 * enrols one. They write nothing but their own maps, and for any other process they end after
 * a failed lookup.
 *
 * Enrolment races with the events that the hooks watch. Each watch is therefore published
 * first, with a full barrier, and the state that it guards is examined afterwards: an event is
 * seen by the hook, by the examination, or by both.
 */
#include "kernel.bpf.h"

#include "hooks.h"

char licence[] SEC("license") = "Dual MIT/GPL";

struct bypass_shared shared;

struct page_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, BYPASS_PAGE_SIZE);
};

/* Each page is a map of its own, because a descriptor gives access to a whole map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, BYPASS_SLOTS);
	__type(key, __u32);
	__array(values, struct page_map);
} pages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, BYPASS_SLOTS);
	__type(key, __u32);
	__type(value, __u32);
} slot_by_tgid SEC(".maps");

/* Only sharers and watched parents have one. */
struct task_note {
	__u32 shares_slot;
	__u32 shares_serial; /* 0 unless the task is counted in that slot's sharers */
	__u32 watched;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_note);
} notes SEC(".maps");

#define NO_SLOT BYPASS_SLOTS

/*
 * The kernel silently skips a program that a preempted task is still running on the same CPU.
 * So each hook is attached twice, and must be harmless when it runs twice.
 */
#define HOOK(section, name)                            \
	static __always_inline void name(__u64 *args); \
	SEC(section) int name##_first(__u64 *args)     \
	{                                              \
		name(args);                            \
		return 0;                              \
	}                                              \
	SEC(section) int name##_again(__u64 *args)     \
	{                                              \
		name(args);                            \
		return 0;                              \
	}                                              \
	static __always_inline void name(__u64 *args)

static __always_inline struct bypass_slot *slot_at(__u32 index)
{
	/* Keeps the mask where the compiler can prove it needless but the verifier cannot. */
	barrier_var(index);
	return &shared.slots[index % BYPASS_SLOTS];
}

static __always_inline struct bypass_page *page_at(__u32 index)
{
	__u32 zero = 0;
	void *map;

	if (index == NO_SLOT)
		return NULL;
	map = bpf_map_lookup_elem(&pages, &index);
	return map ? bpf_map_lookup_elem(map, &zero) : NULL;
}

static __always_inline __u32 slot_of(__u32 tgid)
{
	__u32 *found = bpf_map_lookup_elem(&slot_by_tgid, &tgid);
	__u32 index;

	if (!found)
		return NO_SLOT;
	index = *found;
	return slot_at(index)->tgid == tgid ? index : NO_SLOT;
}

static __always_inline __u32 slot_shared_by(const struct task_note *note)
{
	struct bypass_slot *slot;

	if (!note || !note->shares_serial)
		return NO_SLOT;
	slot = slot_at(note->shares_slot);
	return slot->tgid && slot->serial == note->shares_serial ? note->shares_slot : NO_SLOT;
}

static __always_inline void invalidate(struct bypass_page *page)
{
	if (page)
		__sync_fetch_and_add(&page->generation, BYPASS_GENERATION_STEP);
}

static __always_inline void lapse(struct bypass_page *page, __u32 classes)
{
	if (!page)
		return;
	for (int class = 0; class < BYPASS_CLASSES; class ++)
		if (classes & BYPASS_BIT(class))
			__sync_fetch_and_add(&page->lapsed[class], 1);
	invalidate(page);
}

/* Sharers may outlive the owner and still read the page, so it has to say that it is over. */
static __always_inline void end_slot(__u32 index)
{
	struct bypass_slot *slot = slot_at(index);
	__u32 tgid = slot->tgid;

	if (index == NO_SLOT || !tgid)
		return;
	lapse(page_at(index), BYPASS_ALL);
	bpf_map_delete_elem(&slot_by_tgid, &tgid);
	slot->tgid = 0;
}

static __always_inline void stop_sharing(struct task_note *note)
{
	struct bypass_page *page = page_at(slot_shared_by(note));

	if (page)
		__sync_fetch_and_add(&page->sharers, -1);
	if (note)
		note->shares_serial = 0;
}

/* Until its maps are written, which no hook sees, a user namespace shows placeholder ids. */
static __always_inline bool has_id_maps(struct task_struct *task)
{
	struct user_namespace *namespace = BPF_CORE_READ(task, real_cred, user_ns);

	return BPF_CORE_READ(namespace, uid_map.nr_extents) &&
	       BPF_CORE_READ(namespace, gid_map.nr_extents);
}

/* A child with memory of its own needs no hook: the library's state is wiped on fork. */
HOOK("tp_btf/task_newtask", on_clone)
{
	struct task_struct *child = (struct task_struct *)args[0];
	struct task_struct *parent = bpf_get_current_task_btf();
	__u64 flags = args[1];
	struct bypass_page *page;
	struct task_note *note;
	__u32 index;

	if (!(flags & CLONE_VM) || child->flags & PF_USER_WORKER)
		return;
	index = slot_shared_by(bpf_task_storage_get(&notes, parent, NULL, 0));
	if (index == NO_SLOT) {
		if (flags & CLONE_THREAD && child->thread.fsbase != parent->thread.fsbase)
			return;
		index = slot_of(parent->tgid);
	}
	page = page_at(index);
	if (!page)
		return;
	note = bpf_task_storage_get(&notes, child, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (note && note->shares_serial)
		return;
	/* Without a note the count never falls again, which is slow but right. */
	if (note) {
		note->shares_slot = index;
		note->shares_serial = slot_at(index)->serial;
	}
	__sync_fetch_and_add(&page->sharers, 1);
	invalidate(page);
}

HOOK("tp_btf/sched_process_exec", on_exec)
{
	struct task_struct *task = (struct task_struct *)args[0];

	stop_sharing(bpf_task_storage_get(&notes, task, NULL, 0));
	end_slot(slot_of(task->tgid));
}

static long orphan_slot(__u32 index, __u32 *parent)
{
	struct bypass_slot *slot = slot_at(index);

	if (slot->tgid && slot->parent == *parent)
		lapse(page_at(index), BYPASS_BIT(BYPASS_PARENT));
	return 0;
}

static long abandon_slot(__u32 index, void *unused __attribute__((unused)))
{
	end_slot(index);
	return 0;
}

/* Runs before the task's children get a new parent, and before its descriptors are closed. */
HOOK("tp_btf/sched_process_exit", on_exit)
{
	struct task_struct *task = (struct task_struct *)args[0];
	struct task_note *note = bpf_task_storage_get(&notes, task, NULL, 0);
	__u32 tgid = task->tgid;

	stop_sharing(note);
	if (note && note->watched)
		bpf_loop(shared.slots_used, orphan_slot, &tgid, 0);
	/* Even after SIGKILL, no page outlives the hooks. */
	if ((__u32)task->pid == shared.service)
		bpf_loop(shared.slots_used, abandon_slot, NULL, 0);
	if (!task->signal->live.counter)
		end_slot(slot_of(tgid));
}

HOOK("fexit/commit_creds", on_creds)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct bypass_page *page = page_at(slot_of(task->tgid));

	(void)args;
	if (page)
		lapse(page, has_id_maps(task) ? 0 : BYPASS_BIT(BYPASS_CREDS));
}

HOOK("fexit/change_pid", on_group)
{
	struct task_struct *task = task_of_change_pid(args);

	invalidate(page_at(slot_of(BPF_CORE_READ(task, tgid))));
}

static __always_inline void count_switch(struct task_struct *task)
{
	__u32 index = slot_of(task->tgid);
	struct bypass_page *page;

	if (index == NO_SLOT || !slot_at(index)->timed)
		return;
	page = page_at(index);
	if (page)
		__sync_fetch_and_add(&page->switches[own_thread_id(task) % BYPASS_SWITCH_COUNTERS],
				     1);
}

/* The scheduler cannot be preempted, so once is enough. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	count_switch((struct task_struct *)args[1]);
	return 0;
}

/* A thread that has reaped a child expects to find it in RUSAGE_CHILDREN at once. */
SEC("tp_btf/sched_process_wait")
int on_wait(void)
{
	count_switch(bpf_get_current_task_btf());
	return 0;
}

struct inspection {
	struct list_head *head;
	struct list_head *next;
	struct task_struct *parent; /* NULL if threads disagree: they are being handed over */
	struct mm_struct *mm;
	__u32 euid;
	bool has_euid;
};

/*
 * The count lives in the map. On the stack, the verifier would follow each of its values
 * through the loop.
 */
static long inspect_thread(__u32 round __attribute__((unused)), struct inspection *seen)
{
	struct task_struct *thread;
	__u32 count = shared.threads;

	if (seen->next == seen->head)
		return 1;
	thread = (void *)((char *)seen->next -
			  bpf_core_field_offset(struct task_struct, thread_node));
	seen->next = BPF_CORE_READ(thread, thread_node.next);
	if (BPF_CORE_READ(thread, real_parent) != seen->parent)
		seen->parent = NULL;
	if (BPF_CORE_READ(thread, flags) & (PF_EXITING | PF_USER_WORKER))
		return 0;
	seen->mm = BPF_CORE_READ(thread, mm);
	seen->has_euid |= BPF_CORE_READ(thread, real_cred, euid.val) == seen->euid;
	shared.thread_pointers[count % BYPASS_THREADS_MAX] = BPF_CORE_READ(thread, thread.fsbase);
	shared.threads = count + 1;
	return 0;
}

/* Needs the RCU read lock. */
static __always_inline int inspect_threads(struct task_struct *task, struct inspection *seen)
{
	struct signal_struct *signal = BPF_CORE_READ(task, signal);

	seen->head = (void *)((char *)signal + bpf_core_field_offset(signal->thread_head));
	seen->next = BPF_CORE_READ(signal, thread_head.next);
	seen->parent = BPF_CORE_READ(task, real_parent);
	shared.threads = 0;
	bpf_loop(BYPASS_THREADS_MAX, inspect_thread, seen, 0);
	if (seen->next != seen->head)
		return -E2BIG;
	return seen->has_euid ? 0 : -ESRCH;
}

/*
 * Whether the process is alone in its address space. A thread holds a reference to the address
 * space for longer than it counts as live, so churn can only turn a yes into a no.
 */
static __always_inline bool is_alone(struct task_struct *task, struct mm_struct *mm)
{
	int live = BPF_CORE_READ(task, signal, live.counter);

	return live && BPF_CORE_READ(mm, mm_users.counter) == live &&
	       BPF_CORE_READ(task, signal, live.counter) == live;
}

/* Needs the RCU read lock. Whether the present parent's exit is certain to reach on_exit. */
static __always_inline bool watch_parent(struct task_struct *task, struct bypass_slot *slot,
					 struct task_struct *agreed)
{
	struct task_struct *parent = task->real_parent;
	struct task_note *note;

	if (!agreed || BPF_CORE_READ(agreed, pid) != parent->pid)
		return false;
	note = bpf_task_storage_get(&notes, parent, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!note)
		return false;
	/* Not its thread id, which changes if it calls exec. */
	slot->parent = parent->tgid;
	__sync_lock_test_and_set(&note->watched, 1);
	return !(parent->flags & PF_EXITING);
}

static __always_inline int bind_slot(struct task_struct *task, struct bypass_enrolment *request)
{
	__u32 index = request->spare_slot;
	struct bypass_page *page = page_at(index);
	struct bypass_slot *slot = slot_at(index);
	__u32 tgid = task->tgid;

	if (!page)
		return -ENOSPC;
	if (bpf_map_update_elem(&slot_by_tgid, &tgid, &index, BPF_ANY))
		return -ENOMEM;
	page->generation = request->generation | 1;
	lapse(page, BYPASS_ALL);
	shared.serial += 2;
	*slot = (struct bypass_slot){ .serial = shared.serial | 1 };
	if (shared.slots_used <= index)
		shared.slots_used = index + 1;
	__sync_lock_test_and_set(&slot->tgid, tgid);
	request->slot = index;
	return 0;
}

/* Needs the RCU read lock. */
static __always_inline int renew(struct task_struct *task, struct bypass_enrolment *request,
				 struct inspection *seen)
{
	struct bypass_slot *slot = slot_at(request->slot);
	struct bypass_page *page = page_at(request->slot);
	__u32 wanted = request->wanted;
	__u32 lapsed[BYPASS_CLASSES];
	int error;

	if (!page)
		return -ENOMEM;
	for (int class = 0; class < BYPASS_CLASSES; class ++)
		lapsed[class] = *(volatile __u32 *)&page->lapsed[class];
	/* An exit just before the slot was published has missed it. */
	if (!slot->tgid || !BPF_CORE_READ(task, signal, live.counter)) {
		end_slot(request->slot);
		return -ESRCH;
	}
	/* In this order, a clone that on_clone has missed shows in the count or in the list. */
	error = is_alone(task, seen->mm) ? inspect_threads(task, seen) : -EBUSY;
	if (error)
		return error;

	if (wanted & BYPASS_BIT(BYPASS_PARENT) && !watch_parent(task, slot, seen->parent))
		wanted &= ~BYPASS_BIT(BYPASS_PARENT);
	if (!has_id_maps(task))
		wanted &= ~BYPASS_BIT(BYPASS_CREDS);
	if (wanted & BYPASS_BIT(BYPASS_TIME))
		slot->timed = 1;
	for (int class = 0; class < BYPASS_CLASSES; class ++)
		if (wanted & BYPASS_BIT(class))
			page->renewed[class] = lapsed[class];
	return 0;
}

static __always_inline int enrol(struct task_struct *task, struct bypass_enrolment *request)
{
	struct inspection seen = { .euid = request->euid };
	int error;

	if (!task)
		return -ESRCH;
	shared.service = (__u32)bpf_get_current_pid_tgid();
	request->slot = slot_of(task->tgid);
	bpf_rcu_read_lock();
	error = inspect_threads(task, &seen);
	if (!error && request->slot == NO_SLOT)
		error = bind_slot(task, request);
	if (!error)
		error = renew(task, request, &seen);
	bpf_rcu_read_unlock();
	bpf_task_release(task);
	return error;
}

SEC("syscall")
int enrol_by_pid(struct bypass_enrolment *request)
{
	return enrol(bpf_task_from_pid(request->pid), request);
}

/* For a service in a PID namespace of its own. */
SEC("syscall")
int enrol_by_vpid(struct bypass_enrolment *request)
{
	return enrol(bpf_task_from_vpid(request->pid), request);
}
