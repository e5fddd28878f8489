// SPDX-License-Identifier: MIT
#include "image.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const __u32 *lengths(const struct anycall_image *image)
{
	return (const __u32 *)(image + 1);
}

static size_t header_size(const struct anycall_image *image)
{
	return sizeof(*image) + (((size_t)image->nr_programs + 1) & ~1UL) * sizeof(__u32);
}

int anycall_image_check(const struct anycall_image *image, size_t size)
{
	size_t needed;

	if (size < sizeof(*image) ||
	    memcmp(image->magic, ANYCALL_IMAGE_MAGIC, sizeof(image->magic)) != 0)
		return -ENOEXEC;
	if (image->version != ANYCALL_IMAGE_VERSION || image->abi_version != ANYCALL_ABI_VERSION)
		return -EPROTO;
	needed = header_size(image);
	if (image->size > size || image->nr_programs > ANYCALL_PROGRAMS_MAX || needed > image->size)
		return -ENOEXEC;
	for (__u32 i = 0; i < image->nr_programs; i++) {
		if (!lengths(image)[i])
			return -ENOEXEC;
		needed += lengths(image)[i] * sizeof(struct bpf_insn);
	}
	return needed == image->size ? 0 : -ENOEXEC;
}

struct anycall_image_reader anycall_image_read(const struct anycall_image *image)
{
	return (struct anycall_image_reader){
		.image = image,
		.insns = (const struct bpf_insn *)((const char *)image + header_size(image)),
	};
}

static int try_load(union bpf_attr *attr)
{
	int fd = syscall(SYS_bpf, BPF_PROG_LOAD, attr, sizeof(*attr));

	return fd < 0 ? -errno : fd;
}

static int load(const struct anycall_image_reader *reader, const struct bpf_insn *insns,
		__u32 count, int btf_fd)
{
	int fds[ANYCALL_BTF_SLOT + 1] = { [ANYCALL_BTF_SLOT] = btf_fd };
	union bpf_attr attr;
	sigset_t all, old;
	int fd;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SYSCALL;
	attr.prog_flags = BPF_F_SLEEPABLE;
	attr.insns = (uintptr_t)insns;
	attr.insn_cnt = count;
	attr.license = (uintptr_t)"Dual MIT/GPL";
	attr.fd_array = (uintptr_t)fds;
	attr.log_buf = (uintptr_t)reader->log;
	attr.log_size = reader->log_size;
	attr.log_level = reader->log_level;
	strcpy(attr.prog_name, "anycall");
	fd = try_load(&attr);
	/* The verifier gives up when a signal arrives, and under a fast timer would never finish. */
	if (fd == -EAGAIN) {
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, &old);
		while ((fd = try_load(&attr)) == -EAGAIN)
			;
		sigprocmask(SIG_SETMASK, &old, NULL);
	}
	return fd;
}

int anycall_image_load_next(struct anycall_image_reader *reader,
			    const struct anycall_device *device, int btf_fd)
{
	__u32 count = lengths(reader->image)[reader->index];
	size_t size = count * sizeof(struct bpf_insn);
	struct bpf_insn *copy;
	int result;

	copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return -errno;
	memcpy(copy, reader->insns, size);
	result = anycall_device_link(device, copy, count) ?: load(reader, copy, count, btf_fd);
	munmap(copy, size);

	reader->insns += count;
	reader->index++;
	return result;
}
