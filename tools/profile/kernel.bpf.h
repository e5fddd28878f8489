/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's fields that the probe reads. libbpf finds their real offsets at load time. */
#ifndef PROFILE_KERNEL_BPF_H
#define PROFILE_KERNEL_BPF_H

#include <stdbool.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

#define PAGE_SHIFT 12
#define VM_EXEC 0x4
#define TS_COMPAT 0x2
#define MNT_NS_INTERNAL ((void *)-22)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long bp, ip, sp, di, dx, r8, r9, r10;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned long i_ino;
	long long i_size;
	long long i_mtime_sec; /* since 6.11 */
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct backing_file {
	struct path user_path;
};

struct fs_struct {
	struct path root;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
};

struct mm_struct {
	unsigned long start_code, end_code, start_stack, exec_vm;
	struct {
		void *vdso;
	} context;
};

struct thread_info {
	__u32 status;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	struct thread_info thread_info;
	struct mm_struct *mm;
	int tgid;
	struct task_struct *group_leader;
	struct fs_struct *fs;
	struct thread_struct thread;
};

#pragma clang attribute pop

/* Since 6.7. */
struct bpf_iter_task_vma {
	__u64 opaque[1];
} __attribute__((aligned(8)));

extern int bpf_iter_task_vma_new(struct bpf_iter_task_vma *it, struct task_struct *task,
				 __u64 address) __ksym;
extern struct vm_area_struct *bpf_iter_task_vma_next(struct bpf_iter_task_vma *it) __ksym;
extern void bpf_iter_task_vma_destroy(struct bpf_iter_task_vma *it) __ksym;

#endif /* PROFILE_KERNEL_BPF_H */
