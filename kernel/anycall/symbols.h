/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kernel functions that are not exported to modules.
 *
 * They are reached through static calls alone. With IBT the kernel seals the ENDBR of every
 * function whose address it never takes, so an indirect call to one would fault.
 */
#ifndef ANYCALL_SYMBOLS_H
#define ANYCALL_SYMBOLS_H

#include <linux/audit.h>
#include <linux/btf.h>
#include <linux/memcontrol.h>
#include <linux/sched/signal.h>
#include <linux/static_call.h>
#include <linux/task_work.h>
#include <linux/vmalloc.h>

/* <asm/tlbflush.h> hides it from modules. */
void flush_tlb_kernel_range(unsigned long start, unsigned long end);

#ifdef CONFIG_AUDITSYSCALL
#define ANYCALL_AUDIT_IMPORTS(X) X(__audit_syscall_entry) X(__audit_syscall_exit) X(audit_seccomp)
#else
#define ANYCALL_AUDIT_IMPORTS(X)
#endif

#ifdef CONFIG_MEMCG
#define ANYCALL_MEMCG_IMPORTS(X) X(__memcg_kmem_charge_page) X(__memcg_kmem_uncharge_page)
#else
#define ANYCALL_MEMCG_IMPORTS(X)
#endif

/* clang-format off */
#define ANYCALL_IMPORTS(X)		\
	ANYCALL_AUDIT_IMPORTS(X)	\
	ANYCALL_MEMCG_IMPORTS(X)	\
	X(bpf_find_btf_id)		\
	X(btf_name_by_offset)		\
	X(btf_obj_id)			\
	X(btf_put)			\
	X(flush_tlb_kernel_range)	\
	X(force_sig_seccomp)		\
	X(get_vm_area)			\
	X(task_work_run)		\
	X(vm_area_map_pages)
/* clang-format on */

/* The types come from the kernel's own headers, so a changed signature fails the build. */
#define ANYCALL_DECLARE_IMPORT(name) DECLARE_STATIC_CALL(anycall_import_##name, name);
ANYCALL_IMPORTS(ANYCALL_DECLARE_IMPORT)

#define imported(name) static_call(anycall_import_##name)

struct anycall_binding {
	const char *symbol;
	struct static_call_key *key;
	void *trampoline;
};

#define ANYCALL_BINDING(symbol, call) \
	{ symbol, &STATIC_CALL_KEY(call), STATIC_CALL_TRAMP_ADDR(call) },

int anycall_symbols_init(void);
unsigned long anycall_lookup(const char *symbol);
int anycall_bind(const struct anycall_binding *bindings, size_t count);

#endif /* ANYCALL_SYMBOLS_H */
