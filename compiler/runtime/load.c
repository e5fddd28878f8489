// SPDX-License-Identifier: MIT
#include "load.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include "service.h"

/* Room for the sessions of several shared libraries. */
#define HIGH_DESCRIPTORS 16

static bool is_device(int fd)
{
	char nothing;

	return fd >= 0 && read(fd, &nothing, 0) < 0 && errno == ENOANO;
}

int anycall_denied_calls(int fd)
{
	struct anycall_info info;
	int saved = errno, denied = -1;

	if (is_device(fd) && read(fd, &info, offsetof(struct anycall_info, kfunc)) > 0)
		denied = (int)info.denied;
	errno = saved;
	return denied;
}

/* The program's own open() calls must return the numbers that they would without us. */
static void move_high(struct anycall_device *device)
{
	struct rlimit limit;
	int fd;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	if (limit.rlim_cur > FD_SETSIZE)
		limit.rlim_cur = FD_SETSIZE;
	fd = fcntl(device->fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur - HIGH_DESCRIPTORS);
	if (fd >= 0) {
		close(device->fd);
		device->fd = fd;
	}
}

const char *anycall_open_device(struct anycall_device *device)
{
	const __u32 needed = ANYCALL_DENIED_IOCTL | ANYCALL_DENIED_MEMORY | ANYCALL_DENIED_FILES;
	bool fresh = !is_device(device->fd);
	int error = 0;

	if (fresh)
		error = anycall_device_open(device);
	else if (read(device->fd, &device->info, sizeof(device->info)) < 0)
		error = -errno;
	if (error)
		return anycall_explain(ANYCALL_STEP_OPEN, error);
	if (device->info.denied & needed) {
		if (fresh)
			anycall_device_close(device);
		return "a seccomp filter forbids calls that loading needs: see anycall-cc(1)";
	}
	if (fresh)
		move_high(device);
	return NULL;
}

static const struct link_map *object_of(void *address)
{
	struct dl_find_object found;

	return _dl_find_object(address, &found) ? NULL : found.dlfo_link_map;
}

bool anycall_is_library(void)
{
	const struct link_map *own = object_of((void *)anycall_is_library);

	return own && own->l_name[0];
}

/* A library such as fakeroot's would never see the calls that are made in the kernel. */
const char *anycall_check_libc(const struct anycall_program *program)
{
	static const char *const faithful[] = { "linux-vdso", "libanycall-bypass", "libbysyscall" };
	const struct link_map *libc = object_of((void *)gnu_get_libc_version());

	for (uint64_t i = 0; i < program->nr_replaced; i++) {
		const struct link_map *object = object_of(program->replaced[i]);
		bool trusted = !object || object == libc;

		for (size_t j = 0; !trusted && j < sizeof(faithful) / sizeof(faithful[0]); j++)
			trusted = strstr(object->l_name, faithful[j]);
		if (!trusted)
			return "a library replaces libc's system call functions: run without LD_PRELOAD";
	}
	return NULL;
}

static const char *load_directly(const struct anycall_device *device,
				 const struct anycall_image *image, int btf_fd)
{
	struct anycall_image_reader reader = anycall_image_read(image);

	for (__u32 i = 0; i < image->nr_programs; i++) {
		int fd = anycall_image_load_next(&reader, device, btf_fd), index;

		if (fd == -EACCES || fd == -EINVAL || fd == -E2BIG)
			return "the kernel rejected this program's bytecode: please report this fault of anycall-cc";
		if (fd < 0)
			return anycall_explain(
				fd == -ENOENT ? ANYCALL_STEP_LINK : ANYCALL_STEP_LOAD, fd);
		index = anycall_device_attach(device, fd);
		close(fd);
		if (index != (int)i)
			return anycall_explain(ANYCALL_STEP_ATTACH, index < 0 ? index : -EBUSY);
	}
	return NULL;
}

const char *anycall_load_image(const struct anycall_device *device,
			       const struct anycall_image *image)
{
	int btf_fd = anycall_device_btf(device), error;
	const char *reason;

	if (btf_fd >= 0) {
		reason = load_directly(device, image, btf_fd);
		close(btf_fd);
		return reason;
	}
	if (device->info.denied & ANYCALL_DENIED_SOCKET)
		return anycall_explain(ANYCALL_STEP_BTF, btf_fd);
	error = anycall_service_attach(device->fd, image->digest);
	if (!error)
		return NULL;
	return btf_fd == -EPERM ? anycall_service_explain(error) :
				  anycall_explain(ANYCALL_STEP_BTF, btf_fd);
}
