// SPDX-License-Identifier: GPL-2.0
/*
 * The window: user memory that programs reach with plain loads and stores.
 *
 * The verifier is told that the whole window is valid, so all of it is mapped from the start,
 * to a scratch page. Growing replaces entries of that mapping in place, which keeps the
 * pointers of running programs good. An arena would stay shared after fork(), and would drop
 * accesses to pages that nobody has touched.
 */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "anycall.h"
#include "symbols.h"

#define VIEW_SIZE (ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK)

/* Pins all @count pages or none, and charges them to RLIMIT_MEMLOCK. */
int anycall_pin(u64 address, unsigned long count, struct page **pages)
{
	int pinned, err;

	err = account_locked_vm(current->mm, count, true);
	if (err)
		return err;
	pinned = pin_user_pages_fast(address, count, FOLL_WRITE | FOLL_LONGTERM, pages);
	if (pinned == count)
		return 0;
	if (pinned > 0)
		unpin_user_pages(pages, pinned);
	account_locked_vm(current->mm, count, false);
	return pinned < 0 ? pinned : -EFAULT;
}

void anycall_unpin(struct mm_struct *mm, unsigned long count, struct page **pages)
{
	unpin_user_pages_dirty_lock(pages, count, true);
	account_locked_vm(mm, count, false);
}

static pte_t *entry_at(unsigned long address)
{
	unsigned int level;

	/* The view has no huge mappings. */
	return lookup_address(address, &level);
}

/*
 * Nobody pays for the kernel's page tables, and any user may make windows. So each table that
 * a view has to itself is charged to its creator's memory cgroup.
 */
static int charge_table(pte_t *table)
{
#ifdef CONFIG_MEMCG
	if (memcg_kmem_online())
		return imported(__memcg_kmem_charge_page)(virt_to_page(table), GFP_KERNEL, 0);
#endif
	return 0;
}

/* The view has been filled up to @end. */
static void unmap_view(unsigned long base, unsigned long end)
{
#ifdef CONFIG_MEMCG
	for (unsigned long at = ALIGN(base, PMD_SIZE); at + PMD_SIZE <= end; at += PMD_SIZE)
		imported(__memcg_kmem_uncharge_page)(virt_to_page(entry_at(at)), 0);
#endif
	vunmap((void *)base);
}

/* Maps one entry of a page table and copies it: vmap() takes 100 instructions for each. */
static int fill_table(struct vm_struct *area, unsigned long start, unsigned long end,
		      struct page *scratch)
{
	unsigned long count = (end - start) >> PAGE_SHIFT;
	pte_t *entries, entry;
	int err;

	err = imported(vm_area_map_pages)(area, start, start + PAGE_SIZE, &scratch);
	if (err)
		return err;
	entries = entry_at(start);
	entry = ptep_get(entries);
	for (unsigned long i = 1; i < count; i++)
		set_pte(entries + i, entry);
	return count == PTRS_PER_PTE ? charge_table(entries) : 0;
}

static u8 *map_view(struct page *scratch)
{
	struct vm_struct *area = imported(get_vm_area)(VIEW_SIZE, VM_SPARSE);
	unsigned long base, next;

	if (!area)
		return NULL;
	base = (unsigned long)area->addr;
	for (unsigned long at = base; at < base + VIEW_SIZE; at = next) {
		next = pmd_addr_end(at, base + VIEW_SIZE);
		if (fill_table(area, at, next, scratch)) {
			unmap_view(base, at);
			return NULL;
		}
	}
	return area->addr;
}

static int create_view(struct anycall_view *view, u64 address)
{
	struct page *scratch = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	u8 *base;

	if (!scratch)
		return -ENOMEM;
	base = map_view(scratch);
	if (!base) {
		__free_page(scratch);
		return -ENOMEM;
	}
	view->scratch = scratch;
	WRITE_ONCE(view->address, address);
	/* Pairs with the acquire in anycall_window(). */
	smp_store_release(&view->base, base);
	return 0;
}

static int grow_view(struct anycall_view *view, unsigned long count)
{
	unsigned long base = (unsigned long)view->base;
	unsigned long first = view->pinned;
	int err;

	if (count > view->capacity) {
		unsigned long capacity = roundup_pow_of_two(count);
		struct page **pages;

		pages = kvrealloc(view->pages, capacity * sizeof(*pages), GFP_KERNEL_ACCOUNT);
		if (!pages)
			return -ENOMEM;
		view->pages = pages;
		view->capacity = capacity;
	}
	err = anycall_pin(view->address + first * PAGE_SIZE, count - first, view->pages + first);
	if (err)
		return err;
	for (unsigned long i = first; i < count; i++)
		set_pte(entry_at(base + i * PAGE_SIZE), mk_pte(view->pages[i], PAGE_KERNEL));
	imported(flush_tlb_kernel_range)(base + first * PAGE_SIZE, base + count * PAGE_SIZE);
	view->pinned = count;
	return 0;
}

long anycall_ioctl_window(struct anycall_session *session, struct anycall_window __user *user)
{
	struct anycall_view *view = &session->view;
	struct anycall_window request;
	int err;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	if (!request.address || !IS_ALIGNED(request.address, ANYCALL_WINDOW_SIZE) ||
	    !PAGE_ALIGNED(request.size) || request.size > ANYCALL_WINDOW_SIZE)
		return -EINVAL;
	if (!access_ok(u64_to_user_ptr(request.address), ANYCALL_WINDOW_SIZE))
		return -EFAULT;
	err = anycall_claim(session);
	if (err)
		return err;

	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	if (!view->base)
		err = create_view(view, request.address);
	else if (view->address != request.address)
		err = -EINVAL;
	if (!err && request.size >> PAGE_SHIFT > view->pinned)
		err = grow_view(view, request.size >> PAGE_SHIFT);
	mutex_unlock(&session->lock);
	return err;
}

void anycall_window_release(struct anycall_session *session)
{
	struct anycall_view *view = &session->view;

	if (!view->base)
		return;
	unmap_view((unsigned long)view->base, (unsigned long)view->base + VIEW_SIZE);
	anycall_unpin(session->mm, view->pinned, view->pages);
	__free_page(view->scratch);
	kvfree(view->pages);
}

__bpf_kfunc_start_defs();

/* The verifier takes the size of the result from the argument of this name. */
__bpf_kfunc u8 *anycall_window(const u64 rdwr_buf_size)
{
	struct anycall_state *state = anycall_running();

	if (unlikely(!state)) {
		state = anycall_current();
		if (!state)
			return NULL;
	}
	if (unlikely(rdwr_buf_size - 1 >= VIEW_SIZE))
		return NULL;
	/* Pairs with the release in create_view(). */
	return smp_load_acquire(&state->session->view.base);
}

__bpf_kfunc_end_defs();
