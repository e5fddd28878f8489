/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface between the anycall module, the programs that it runs and their loaders.
 *
 * Each open() of the device is a session. A session holds attached programs and one
 * window of shared memory, and belongs to the first address space that grows its window
 * or runs a program. Any other, such as a forked child's, gets ESTALE.
 */
#ifndef ANYCALL_ABI_H
#define ANYCALL_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define ANYCALL_ABI_VERSION 1
#define ANYCALL_DEVICE "/dev/anycall"

/*
 * Stored bytecode calls the module as it would call a BPF helper, by the number
 * ANYCALL_FN_BASE + index. An index below ANYCALL_NR_SYSCALLS is an x86-64 system call
 * number, and takes that call's first five arguments. A loader turns each into a kfunc
 * call with the ids in struct anycall_info, so no load has to parse the kernel's BTF.
 *
 * Calls return what the system call does: a result, or a negative errno.
 */
#define ANYCALL_FN_BASE 0x41430000
#define ANYCALL_NR_SYSCALLS 512
#define ANYCALL_NR_FNS 576

enum anycall_fn {
	/* long (nr, a, b, c, d): any call, by number. -ENOSYS if it is not allowed. */
	ANYCALL_FN_SYSCALL = ANYCALL_NR_SYSCALLS,
	/* void (e, f): the fifth argument of the next ANYCALL_FN_SYSCALL, the sixth of any call. */
	ANYCALL_FN_STAGE,
	/* __u8 *(ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK): the window, or NULL. */
	ANYCALL_FN_WINDOW,
	/* handle *(address, size): pins writable user memory. NULL on failure. */
	ANYCALL_FN_MAP,
	/* __u8 *(handle, constant size): the pinned memory. NULL if size exceeds the mapping. */
	ANYCALL_FN_MAPPED,
	/* void (handle): the verifier demands it on every path. */
	ANYCALL_FN_UNMAP,
	/* long (void): the negative errno of the run's last failed ANYCALL_FN_MAP. */
	ANYCALL_FN_MAP_ERROR,
	/* long (void *to, __u32 size, address): 0 or -EFAULT. */
	ANYCALL_FN_COPY_FROM_USER,
	/* long (address, void *from, __u32 size): 0 or -EFAULT. */
	ANYCALL_FN_COPY_TO_USER,
	/* __u64 (address): the zero-extended value, or ANYCALL_FAULT. */
	ANYCALL_FN_LOAD1,
	ANYCALL_FN_LOAD2,
	ANYCALL_FN_LOAD4,
	ANYCALL_FN_LOAD8,
	/* long (address, value): 0 or -EFAULT. */
	ANYCALL_FN_STORE1,
	ANYCALL_FN_STORE2,
	ANYCALL_FN_STORE4,
	ANYCALL_FN_STORE8,
	/* long (address, size, old, new): compare and swap. 0, 1 if it differed, or an errno. */
	ANYCALL_FN_SWAP,
	/* long (to, from, size): copies between user addresses that do not overlap. 0 or an errno. */
	ANYCALL_FN_COPY_USER,
};

/* Eight bytes of memory may really hold this. ANYCALL_FN_COPY_FROM_USER can tell. */
#define ANYCALL_FAULT ((__u64) - 0x5a17c0deLL)

/* The largest ANYCALL_FN_MAP, ANYCALL_FN_COPY_USER, and the most handles that a run holds. */
#define ANYCALL_MAP_MAX (1UL << 28)
#define ANYCALL_COPY_MAX (1UL << 16)
#define ANYCALL_HANDLES_MAX 64

/*
 * The window is ordinary private memory of the process, aligned to its size. Programs
 * reach user address A in it at window[A % ANYCALL_WINDOW_SIZE]. Only a prefix is pinned
 * and shared; a program that strays past it sees a scratch page. The slack lets a program
 * add a small offset after masking.
 */
#define ANYCALL_WINDOW_SIZE (1UL << 27)
#define ANYCALL_WINDOW_SLACK (1UL << 16)

/* What a SEC("syscall") program gets as its context. Copied in and out of each run. */
struct anycall_context {
	__u64 word[8];
};

/*
 * A program that returns ANYCALL_AGAIN + N has the module run the session's program N
 * next, with the same context and without leaving the kernel. Each such round has a fresh
 * loop budget, and signals are delivered between rounds.
 */
#define ANYCALL_AGAIN 0x7fff0000
#define ANYCALL_PROGRAMS_MAX 16384

/* Bits of anycall_info.denied: set-up calls that the reader's seccomp filters do not allow. */
#define ANYCALL_DENIED_IOCTL (1U << 0)
#define ANYCALL_DENIED_BPF (1U << 1)
#define ANYCALL_DENIED_MEMORY (1U << 2) /* mmap, munmap, mprotect or madvise */
#define ANYCALL_DENIED_FILES (1U << 3) /* openat, close, fcntl, fstat or prlimit64 */
#define ANYCALL_DENIED_SOCKET (1U << 4) /* socket, connect, sendmsg, recvmsg or setsockopt */

/*
 * What read() returns, from any offset. Later versions only append. A read of no bytes fails
 * with ENOANO, which tells the device from any file that has taken its descriptor's number.
 */
struct anycall_info {
	__u32 abi_version;
	__u32 btf_id; /* of the module's BTF, for BPF_BTF_GET_FD_BY_ID */
	__u32 denied;
	__u32 reserved;
	__u32 kfunc[ANYCALL_NR_FNS]; /* BTF type ids; 0 where the module has none */
};

/*
 * Vets a loaded program and adds it to the session, from any address space. The ioctl
 * returns its index; these count up from 0.
 *
 * EPROTO: another ABI version. EINVAL: not a sleepable SEC("syscall") program.
 * EACCES: it uses a helper, kfunc, map or instruction that is unsafe here, too large a
 * context, or both atomic instructions and ANYCALL_FN_MAPPED; or freplace has changed it.
 * ELOOP: a loop calls a function that loops. E2BIG: the session is full. EBUSY: another
 * process owns the session, and is growing its window.
 */
struct anycall_attach {
	__u32 abi_version;
	__s32 prog_fd;
};

/*
 * Pins the first @size bytes of the window at @address, and charges them to
 * RLIMIT_MEMLOCK. The size is a multiple of the page size, and never shrinks. Runs in
 * progress see the new pages at once.
 */
struct anycall_window {
	__u64 address;
	__u64 size;
};

/*
 * With this flag, the program can hand its state to user space at any call. A call that
 * needs user space then returns ANYCALL_STOPPED, as does every later one, the program must
 * return, and anycall_run.stop says what is left to do.
 *
 * Without it an interrupted call returns -EINTR, and a call that only user space could
 * complete fails with -EPERM. Once a signal has waited 100 ms, or at once if it is fatal,
 * every call fails with -EINTR.
 */
#define ANYCALL_RUN_RESUMABLE (1U << 0)
#define ANYCALL_STOPPED (-4096L)

enum anycall_stop {
	ANYCALL_STOP_NONE,
	/* The call was not made. Make it from user space. */
	ANYCALL_STOP_DECLINED,
	/* The call returned stop_result, and then a signal came or that was ANYCALL_STOPPED. */
	ANYCALL_STOP_COMPLETED,
	/* The call was interrupted. What the ioctl returned is the result of the call. */
	ANYCALL_STOP_INTERRUPTED,
};

/*
 * Runs a program. Errors before it starts: ENOENT, no such program; EBUSY, a run is in
 * progress on this thread; EPERM, ptrace or user dispatch watches the thread's system
 * calls; ESTALE, another address space; EBADF, another window than the one named.
 */
struct anycall_run {
	__u32 program; /* in, and out: the last one that ran */
	__u32 flags;
	struct anycall_context context;
	__s32 result; /* out: what the last program returned */
	__u32 stop; /* in: ANYCALL_STOP_NONE; out: an enum anycall_stop */
	__s64 stop_result;
	/* The module adds to these. */
	__u64 entries;
	__u64 calls;
	__u64 rounds;
	/* If not 0, the address of the window: a descriptor's number may have been reused. */
	__u64 window;
};

#define ANYCALL_IOC_ATTACH _IOW(0xac, 0x40, struct anycall_attach)
#define ANYCALL_IOC_WINDOW _IOW(0xac, 0x41, struct anycall_window)
#define ANYCALL_IOC_RUN _IOWR(0xac, 0x42, struct anycall_run)

#endif /* ANYCALL_ABI_H */
