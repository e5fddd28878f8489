// SPDX-License-Identifier: MIT
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int read_info(struct anycall_device *device)
{
	ssize_t size = read(device->fd, &device->info, sizeof(device->info));

	if (size < 0)
		return -errno;
	if (size != sizeof(device->info) || device->info.abi_version != ANYCALL_ABI_VERSION)
		return -EPROTO;
	return device->info.denied & ANYCALL_DENIED_IOCTL ? -ENOSYS : 0;
}

int anycall_device_open(struct anycall_device *device)
{
	int error;

	device->fd = open(ANYCALL_DEVICE, O_RDONLY | O_CLOEXEC);
	if (device->fd < 0)
		return -errno;
	error = read_info(device);
	if (error)
		anycall_device_close(device);
	return error;
}

void anycall_device_close(struct anycall_device *device)
{
	if (device->fd >= 0)
		close(device->fd);
	device->fd = -1;
}

int anycall_device_btf(const struct anycall_device *device)
{
	union bpf_attr attr;
	int fd;

	/* The filter might kill us for trying. */
	if (device->info.denied & ANYCALL_DENIED_BPF)
		return -ENOSYS;
	memset(&attr, 0, sizeof(attr));
	attr.btf_id = device->info.btf_id;
	fd = syscall(SYS_bpf, BPF_BTF_GET_FD_BY_ID, &attr, sizeof(attr));
	return fd < 0 ? -errno : fd;
}

int anycall_device_link(const struct anycall_device *device, struct bpf_insn *insns, size_t count)
{
	for (struct bpf_insn *insn = insns; insn < insns + count; insn++) {
		__u32 index = (__u32)insn->imm - ANYCALL_FN_BASE;

		if (insn->code != (BPF_JMP | BPF_CALL) || insn->src_reg || index >= ANYCALL_NR_FNS)
			continue;
		if (!device->info.kfunc[index])
			return -ENOENT;
		insn->src_reg = BPF_PSEUDO_KFUNC_CALL;
		insn->imm = device->info.kfunc[index];
		insn->off = ANYCALL_BTF_SLOT;
	}
	return 0;
}

int anycall_device_attach(const struct anycall_device *device, int prog_fd)
{
	struct anycall_attach attach = { .abi_version = ANYCALL_ABI_VERSION, .prog_fd = prog_fd };
	int index = ioctl(device->fd, ANYCALL_IOC_ATTACH, &attach);

	return index < 0 ? -errno : index;
}

#define NO_MODULE                                                                 \
	ANYCALL_DEVICE " is missing: load the module with \"modprobe anycall\", " \
		       "or try it in a guest with anycall-vm"
#define NO_ACCESS                                                                     \
	"access to " ANYCALL_DEVICE " is denied: run as root, or ask for the device " \
	"to be opened to your user or container"
#define NO_PRIVILEGE "loading a program needs CAP_SYS_ADMIN: run as root"
#define OTHER_ABI \
	"the loaded module has another ABI version: install matching versions and reload it"
#define NO_MEMLOCK "shared memory cannot be pinned: raise the limit with \"ulimit -l\""
#define OTHER_PROCESS "the session belongs to another process: load the program again after fork()"

static const struct {
	enum anycall_step step;
	int error;
	const char *text;
} explanations[] = {
	{ ANYCALL_STEP_OPEN, ENOENT, NO_MODULE },
	{ ANYCALL_STEP_OPEN, ENODEV, NO_MODULE },
	{ ANYCALL_STEP_OPEN, ENXIO, NO_MODULE },
	{ ANYCALL_STEP_OPEN, EACCES, NO_ACCESS },
	{ ANYCALL_STEP_OPEN, EPERM, NO_ACCESS },
	{ ANYCALL_STEP_OPEN, EPROTO, OTHER_ABI },
	{ ANYCALL_STEP_OPEN, ENOSYS, "a seccomp filter forbids ioctl(): allow it in the filter" },
	{ ANYCALL_STEP_BTF, EPERM, NO_PRIVILEGE },
	{ ANYCALL_STEP_BTF, EACCES, "a security module forbids bpf(): allow it in the policy" },
	{ ANYCALL_STEP_BTF, ENOSYS, "a seccomp filter forbids bpf(): allow it in the filter" },
	{ ANYCALL_STEP_BTF, ENOENT,
	  "the module has no BTF: install pahole and rebuild the module" },
	{ ANYCALL_STEP_LINK, ENOENT,
	  "the program makes a call that the loaded module lacks: upgrade the module" },
	{ ANYCALL_STEP_LOAD, EPERM, NO_PRIVILEGE },
	{ ANYCALL_STEP_ATTACH, EPROTO, OTHER_ABI },
	{ ANYCALL_STEP_ATTACH, EINVAL,
	  "the program is of the wrong type: put it in section \"syscall\"" },
	{ ANYCALL_STEP_ATTACH, EACCES,
	  "the program uses a helper, kfunc, map or context that is unsafe here: see anycall-bpf(7)" },
	{ ANYCALL_STEP_ATTACH, ELOOP, "a loop calls a function that loops: inline that function" },
	{ ANYCALL_STEP_ATTACH, E2BIG, "the session is full: split the programs among several" },
	{ ANYCALL_STEP_ATTACH, EBUSY, "the session's owner is growing its window: try again" },
	{ ANYCALL_STEP_WINDOW, ENOMEM, NO_MEMLOCK },
	{ ANYCALL_STEP_WINDOW, EPERM, NO_MEMLOCK },
	{ ANYCALL_STEP_WINDOW, E2BIG,
	  "shared memory is limited to 128 MiB: map or copy the rest of the data" },
	{ ANYCALL_STEP_WINDOW, ESTALE, OTHER_PROCESS },
	{ ANYCALL_STEP_RUN, EPERM,
	  "strace, a debugger or user dispatch watches this thread's system calls: run without it" },
	{ ANYCALL_STEP_RUN, EBUSY,
	  "a program is already running on this thread: do not nest runs" },
	{ ANYCALL_STEP_RUN, ENOENT, "there is no program with that index: check the number" },
	{ ANYCALL_STEP_RUN, ESTALE, OTHER_PROCESS },
};

const char *anycall_explain(enum anycall_step step, int error)
{
	const char *text;

	for (size_t i = 0; i < sizeof(explanations) / sizeof(explanations[0]); i++)
		if (explanations[i].step == step && explanations[i].error == -error)
			return explanations[i].text;
	/* Unlike strerror(), this is safe in a signal handler. */
	text = strerrordesc_np(-error);
	return text ?: "unknown error";
}
