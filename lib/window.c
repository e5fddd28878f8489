// SPDX-License-Identifier: MIT
#include "window.h"

#include <errno.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/user.h>

#include <anycall/abi.h>

int anycall_window_reserve(struct anycall_shared_window *window)
{
	const size_t size = ANYCALL_WINDOW_SIZE;
	char *area = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t before;

	if (area == MAP_FAILED)
		return -errno;
	before = -(uintptr_t)area % size;
	if (before)
		munmap(area, before);
	munmap(area + before + size, size - before);

	window->base = area + before;
	window->pinned = 0;
	/* Most programs need a few pages, and should not wait for 2 MiB to be cleared. */
	madvise(window->base, size, MADV_NOHUGEPAGE);
	return 0;
}

int anycall_window_grow(struct anycall_shared_window *window, int device_fd, size_t size)
{
	struct anycall_window request = { .address = (uintptr_t)window->base };

	if (size <= window->pinned)
		return 0;
	if (size > ANYCALL_WINDOW_SIZE)
		return -E2BIG;
	request.size = (size + PAGE_SIZE - 1) & PAGE_MASK;
	if (ioctl(device_fd, ANYCALL_IOC_WINDOW, &request))
		return -errno;
	window->pinned = request.size;
	return 0;
}

void anycall_window_release(struct anycall_shared_window *window)
{
	if (window->base)
		munmap(window->base, ANYCALL_WINDOW_SIZE);
	window->base = NULL;
	window->pinned = 0;
}
