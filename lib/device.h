/* SPDX-License-Identifier: MIT */
/*
 * One session with the module. Like window.c and stats.c, this is linked into users'
 * programs, so it needs only libc and never allocates. Failures are negative errnos, which
 * anycall_explain() puts into words.
 */
#ifndef ANYCALL_LIB_DEVICE_H
#define ANYCALL_LIB_DEVICE_H

#include <linux/bpf.h>
#include <stddef.h>

#include <anycall/abi.h>

/* BPF_PROG_LOAD must find the module's BTF at this index of its fd_array. */
#define ANYCALL_BTF_SLOT 1

struct anycall_device {
	int fd;
	struct anycall_info info;
};

/* The same errno has different causes at different steps. */
enum anycall_step {
	ANYCALL_STEP_OPEN,
	ANYCALL_STEP_BTF,
	ANYCALL_STEP_LINK,
	ANYCALL_STEP_LOAD,
	ANYCALL_STEP_ATTACH,
	ANYCALL_STEP_WINDOW,
	ANYCALL_STEP_RUN,
};

/* -EPROTO: another ABI version. -ENOSYS: seccomp forbids ioctl(). On failure, fd is -1. */
int anycall_device_open(struct anycall_device *device);
void anycall_device_close(struct anycall_device *device);

/* Returns a new descriptor of the module's BTF. -ENOSYS: seccomp forbids bpf(). */
int anycall_device_btf(const struct anycall_device *device);

/* Turns stored calls into kfunc calls, in place. -ENOENT: the module lacks one of them. */
int anycall_device_link(const struct anycall_device *device, struct bpf_insn *insns, size_t count);

/* Returns the program's index in the session. The caller may then close @prog_fd. */
int anycall_device_attach(const struct anycall_device *device, int prog_fd);

/* The cause of @error and its remedy, as a static string with no prefix and no newline. */
const char *anycall_explain(enum anycall_step step, int error);

#endif /* ANYCALL_LIB_DEVICE_H */
