/* SPDX-License-Identifier: GPL-2.0 */
/* What the module needs of a kernel, and every difference between those that it supports. */
#ifndef ANYCALL_COMPAT_H
#define ANYCALL_COMPAT_H

#include <linux/btf.h>
#include <linux/thread_info.h>
#include <linux/version.h>

#ifndef CONFIG_X86_64
#error "anycall supports x86-64 only"
#endif
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#error "anycall needs Linux 6.12 or later"
#endif
#if !defined(CONFIG_BPF_SYSCALL) || !defined(CONFIG_BPF_JIT)
#error "anycall needs CONFIG_BPF_SYSCALL and CONFIG_BPF_JIT"
#endif
#ifndef CONFIG_DEBUG_INFO_BTF_MODULES
#error "anycall needs CONFIG_DEBUG_INFO_BTF_MODULES"
#endif
#if !defined(CONFIG_KPROBES) || !defined(CONFIG_KALLSYMS)
#error "anycall needs CONFIG_KPROBES and CONFIG_KALLSYMS to find the system calls"
#endif

/* 6.13 added lazy preemption. */
#ifndef _TIF_NEED_RESCHED_LAZY
#define _TIF_NEED_RESCHED_LAZY 0
#endif

/* Gone in 7.3, where all arguments must be trusted. */
#ifndef KF_TRUSTED_ARGS
#define KF_TRUSTED_ARGS 0
#endif

#endif /* ANYCALL_COMPAT_H */
