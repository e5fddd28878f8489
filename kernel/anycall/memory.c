// SPDX-License-Identifier: GPL-2.0
/* Kfuncs that reach user memory outside the window. All take user addresses as integers. */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "anycall.h"

/*
 * Pinned user memory. The verifier sees to it that the run which made a mapping releases it,
 * once. It would accept any memory as a structure of scalars, so this one must hold a pointer.
 */
struct anycall_mapping {
	u8 *start;
	u64 size;
	unsigned long count;
	struct page *pages[] __counted_by(count);
};

static struct anycall_mapping *map(u64 address, u64 size)
{
	unsigned long count = DIV_ROUND_UP(offset_in_page(address) + size, PAGE_SIZE);
	struct anycall_mapping *mapping;
	u8 *base;
	int err;

	if (!size || size > ANYCALL_MAP_MAX)
		return ERR_PTR(-EINVAL);
	if (!access_ok(u64_to_user_ptr(address), size))
		return ERR_PTR(-EFAULT);
	mapping = kvmalloc(struct_size(mapping, pages, count), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return ERR_PTR(-ENOMEM);
	mapping->count = count;
	err = anycall_pin(address & PAGE_MASK, count, mapping->pages);
	if (err)
		goto free;

	base = count == 1 ? page_address(mapping->pages[0]) :
			    vmap(mapping->pages, count, VM_MAP, PAGE_KERNEL);
	if (!base) {
		anycall_unpin(current->mm, count, mapping->pages);
		err = -ENOMEM;
		goto free;
	}
	mapping->start = base + offset_in_page(address);
	mapping->size = size;
	return mapping;
free:
	kvfree(mapping);
	return ERR_PTR(err);
}

/*
 * A loop of large copies or mappings makes no system call, and must still yield and die. That
 * takes task work, which is where CPU timers and RLIMIT_CPU fire. A resumable program can hand
 * over its state only at a call, so only death stops it here.
 */
static long after_bulk_work(struct anycall_state *state, long result)
{
	if (likely(!(read_thread_flags() & ANYCALL_EXIT_WORK)) || !anycall_exit_work(state))
		return result;
	if (!(state->request.flags & ANYCALL_RUN_RESUMABLE) || fatal_signal_pending(current))
		return anycall_after_call(result);
	return result;
}

static long after_copy(struct anycall_state *state, unsigned long left)
{
	return after_bulk_work(state, left ? -EFAULT : 0);
}

/*
 * A fault is as slow as a copy. If it was a machine check, its recovery is in task work, and a
 * second one before that is a panic.
 */
static noinline long after_fault(long result)
{
	struct anycall_state *state = anycall_running();

	if (state)
		after_bulk_work(state, 0);
	return result;
}

__bpf_kfunc_start_defs();

__bpf_kfunc struct anycall_mapping *anycall_map(u64 address, u64 size)
{
	struct anycall_state *state = anycall_running();
	struct anycall_mapping *mapping;

	if (!state)
		return NULL;
	mapping = state->handles < ANYCALL_HANDLES_MAX ? map(address, size) : ERR_PTR(-EMFILE);
	after_bulk_work(state, 0);
	if (IS_ERR(mapping)) {
		state->map_error = PTR_ERR(mapping);
		return NULL;
	}
	state->handles++;
	return mapping;
}

__bpf_kfunc u8 *anycall_mapped(struct anycall_mapping *mapping, const u64 rdwr_buf_size)
{
	return rdwr_buf_size && rdwr_buf_size <= mapping->size ? mapping->start : NULL;
}

__bpf_kfunc void anycall_unmap(struct anycall_mapping *mapping)
{
	/* Only a run can have obtained a mapping. */
	anycall_current()->handles--;
	if (mapping->count > 1)
		vunmap(PTR_ALIGN_DOWN(mapping->start, PAGE_SIZE));
	anycall_unpin(current->mm, mapping->count, mapping->pages);
	kvfree(mapping);
}

__bpf_kfunc long anycall_map_error(void)
{
	struct anycall_state *state = anycall_running();

	return state ? state->map_error : anycall_refusal();
}

/* The verifier has checked the kernel side, so the copies skip check_copy_size(). */
__bpf_kfunc long anycall_copy_from_user(void *to, u32 to__sz, u64 address)
{
	struct anycall_state *state = anycall_running();

	if (!state)
		return anycall_refusal();
	return after_copy(state, _copy_from_user(to, u64_to_user_ptr(address), to__sz));
}

__bpf_kfunc long anycall_copy_to_user(u64 address, void *from, u32 from__sz)
{
	struct anycall_state *state = anycall_running();

	if (!state)
		return anycall_refusal();
	return after_copy(state, _copy_to_user(u64_to_user_ptr(address), from, from__sz));
}

__bpf_kfunc long anycall_copy_user(u64 to, u64 from, u64 size)
{
	struct anycall_state *state = anycall_running();
	u8 bounce[256];

	if (!state)
		return anycall_refusal();
	if (size > ANYCALL_COPY_MAX)
		return -EINVAL;
	while (size) {
		size_t step = min(size, sizeof(bounce));

		if (_copy_from_user(bounce, u64_to_user_ptr(from), step) ||
		    _copy_to_user(u64_to_user_ptr(to), bounce, step))
			break;
		from += step;
		to += step;
		size -= step;
	}
	return after_copy(state, size);
}

#define DEFINE_ACCESSORS(size, type)                                                        \
	__bpf_kfunc u64 anycall_load##size(u64 address)                                     \
	{                                                                                   \
		type __user *pointer = u64_to_user_ptr(address);                            \
		type value;                                                                 \
		if (likely(anycall_running() && !get_user(value, pointer)))                 \
			return value;                                                       \
		return after_fault(ANYCALL_FAULT);                                          \
	}                                                                                   \
	__bpf_kfunc long anycall_store##size(u64 address, u64 value)                        \
	{                                                                                   \
		type __user *pointer = u64_to_user_ptr(address);                            \
		if (!anycall_running())                                                     \
			return anycall_refusal();                                           \
		return unlikely(put_user((type)value, pointer)) ? after_fault(-EFAULT) : 0; \
	}                                                                                   \
	static long swap##size(type __user *pointer, type old, type new)                    \
	{                                                                                   \
		int result = __try_cmpxchg_user(pointer, &old, new, fault);                 \
		return result < 0 ? after_fault(result) : result;                           \
	}

DEFINE_ACCESSORS(1, u8)
DEFINE_ACCESSORS(2, u16)
DEFINE_ACCESSORS(4, u32)
DEFINE_ACCESSORS(8, u64)

__bpf_kfunc long anycall_swap(u64 address, u64 size, u64 old, u64 new)
{
	void __user *pointer = u64_to_user_ptr(address);

	if (!anycall_running())
		return anycall_refusal();
	/* A split lock in kernel mode can be fatal to the machine. */
	if (size > 8 || !is_power_of_2(size) || !IS_ALIGNED(address, size))
		return -EINVAL;
	if (!access_ok(pointer, size))
		return -EFAULT;

	switch (size) {
	case 1:
		return swap1(pointer, old, new);
	case 2:
		return swap2(pointer, old, new);
	case 4:
		return swap4(pointer, old, new);
	default:
		return swap8(pointer, old, new);
	}
}

__bpf_kfunc_end_defs();
