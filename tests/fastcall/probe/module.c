// SPDX-License-Identifier: GPL-2.0
/*
 * The tests' eyes in the kernel: two demanding providers, a source of NMIs, and a listing of
 * the reader's fastcall space that is made from the page tables themselves.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <asm/apic.h>
#include <asm/nmi.h>
#include <asm/unwind.h>

#include "probe.fn.h"
#include "sloppy.fn.h"

static unsigned int nmis_inside;
module_param(nmis_inside, uint, 0644);

static bool nmi_answered;

static unsigned long space_base(void)
{
	return pgtable_l5_enabled() ? FASTCALL_BASE_L5 : FASTCALL_BASE_L4;
}

static bool in_space(unsigned long address)
{
	return address - space_base() < PUD_SIZE;
}

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	struct unwind_state state;

	/* A profiler would unwind, through a frame whose stack pointer the user chose. */
	unwind_start(&state, current, regs, NULL);
	while (!unwind_done(&state))
		unwind_next_frame(&state);
	nmis_inside += in_space(regs->ip);
	WRITE_ONCE(nmi_answered, true);
	return NMI_HANDLED;
}

static int send_nmi(const char *text, const struct kernel_param *param)
{
	WRITE_ONCE(nmi_answered, false);
	apic->send_IPI_mask(cpumask_of(!get_cpu()), NMI_VECTOR);
	put_cpu();
	while (!READ_ONCE(nmi_answered))
		cpu_relax();
	return 0;
}
module_param_call(send_nmi, send_nmi, NULL, NULL, 0200);

/* Prints the offset, frame and rights of a page, and each kernel address outside the space. */
static void show_page(struct seq_file *file, unsigned long offset, u64 pte)
{
	bool device = pte & _PAGE_PCD;
	u64 *words = __va(pte & PTE_PFN_MASK);

	seq_printf(file, "%lx %llx r%s%s%s%s%s", offset, (pte & PTE_PFN_MASK) >> PAGE_SHIFT,
		   pte & _PAGE_RW ? "w" : "", pte & _PAGE_NX ? "" : "x",
		   pte & _PAGE_USER ? "u" : "", pte & _PAGE_GLOBAL ? "g" : "", device ? "d" : "");
	for (size_t i = 0; !device && i < PAGE_SIZE / sizeof(*words); i++) {
		if (words[i] >= PAGE_OFFSET && words[i] < FIXADDR_TOP && (pte & _PAGE_NX))
			seq_printf(file, " %ps", (void *)words[i]);
	}
	seq_putc(file, '\n');
}

static void show_entry(struct seq_file *file, u64 entry, unsigned long offset, unsigned int shift)
{
	u64 *table = __va(entry & PTE_PFN_MASK);

	if (!(entry & _PAGE_PRESENT))
		return;
	if (shift == PAGE_SHIFT) {
		show_page(file, offset, entry);
		return;
	}
	shift -= 9;
	for (unsigned long i = 0; i < PTRS_PER_PTE; i++)
		show_entry(file, table[i], offset + (i << shift), shift);
}

static int show_space(struct seq_file *file, void *unused)
{
	pgd_t *pgd = pgd_offset(current->mm, space_base());

	/* With PTI, fastcalls run on the user's copy. */
	if (boot_cpu_has(X86_FEATURE_PTI))
		pgd = kernel_to_user_pgdp(pgd);
	show_entry(file, pgd_val(*pgd), 0, PGDIR_SHIFT);
	return 0;
}

static int probe_attach(struct fastcall *fc, void *data)
{
	fc->params[7] = 0x5a5a;
	return 0;
}

/* If the function could still run now, its count would move on from this mark. */
static void probe_detach(struct fastcall *fc, void *data)
{
	WRITE_ONCE(*(u64 *)fastcall_region_address(fc, 0), 1ULL << 40);
}

static const struct fastcall_ops probe_ops = {
	.image = &probe_image,
	.attach = probe_attach,
	.detach = probe_detach,
};

static const struct fastcall_ops sloppy_ops = {
	.image = &sloppy_image,
};

static struct fastcall_provider *probe, *sloppy;

static int __init probe_init(void)
{
	probe = fastcall_provider_create("probe", &probe_ops, NULL);
	if (IS_ERR(probe))
		return PTR_ERR(probe);
	sloppy = fastcall_provider_create("sloppy", &sloppy_ops, NULL);
	if (IS_ERR(sloppy)) {
		fastcall_provider_destroy(probe);
		return PTR_ERR(sloppy);
	}
	WARN_ON(!proc_create_single("fastcall-space", 0400, NULL, show_space));
	WARN_ON(register_nmi_handler(NMI_LOCAL, handle_nmi, 0, KBUILD_MODNAME));
	return 0;
}
module_init(probe_init);

static void __exit probe_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	remove_proc_entry("fastcall-space", NULL);
	fastcall_provider_destroy(sloppy);
	fastcall_provider_destroy(probe);
}
module_exit(probe_exit);

MODULE_DESCRIPTION("Test aids for fastcalls");
MODULE_LICENSE("GPL");
