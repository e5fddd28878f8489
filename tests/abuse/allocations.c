// SPDX-License-Identifier: MIT
/*
 * Makes the first allocation of an operation fail, then the second, and so on until one attempt
 * has no more. The kernel logs the stack of each failure, and test_allocations.py reads those.
 */
#include <anycall/fastcall.h>

#include "abuse.h"

#define DEBUGFS "/sys/kernel/debug/"
#define MODULES_START "0xffffffffc0000000"

static int fail_nth;
static int program;
static char *memory;

static void set_up_injection(void)
{
	/* The serial console is slow. */
	write_file("/proc/sys/kernel/printk", "1");
	write_file(DEBUGFS "failslab/ignore-gfp-wait", "N");
	write_file(DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N");
	write_file(DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N");
	write_file(DEBUGFS "fail_page_alloc/min-order", "0");
	/* Otherwise reading the count of fail-nth could fail too. */
	write_file(DEBUGFS "fail_usercopy/require-start", MODULES_START);
	fail_nth = OK(open("/proc/thread-self/fail-nth", O_RDWR));
}

/* Leaves alone the allocations that no module has asked for. */
static void inject_below_modules(bool only)
{
	write_file(DEBUGFS "failslab/require-start", only ? MODULES_START : "0");
	write_file(DEBUGFS "fail_page_alloc/require-start", only ? MODULES_START : "0");
}

/* Returns whether the operation got as far as its @nth allocation. */
static bool attempt(int nth, int (*operation)(void), int *result)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%d", nth);

	OK(pwrite(fail_nth, text, length, 0));
	*result = operation();
	OK(pread(fail_nth, text, sizeof(text), 0));
	OK(pwrite(fail_nth, "0", 1, 0));
	return text[0] == '0';
}

/* The kernel has ways around some failures. After any other, a second try must succeed. */
static void sweep(const char *name, void (*prepare)(void), int (*operation)(void))
{
	int injected = 0, refused = 0, result;

	/* Long series of allocations come from loops, so samples of them will do. */
	for (int nth = 1;; nth += nth < 16 ? 1 : nth / 4, injected++) {
		prepare();
		if (!attempt(nth, operation, &result))
			break;
		if (result >= 0)
			continue;
		if (result != -ENOMEM && result != -EFAULT)
			FAIL("%s returned %d when allocation %d failed", name, result, nth);
		refused++;
		result = operation();
		if (result < 0)
			FAIL("%s still returns %d after allocation %d failed", name, result, nth);
	}
	OK(result);
	CHECK(refused);
	dprintf(STDOUT_FILENO, "%s: %d injected, %d refused\n", name, injected, refused);
}

static void close_device(void)
{
	anycall_device_close(&device);
}

static int open_device(void)
{
	return anycall_device_open(&device);
}

static int attach(void)
{
	return anycall_device_attach(&device, program);
}

/* Page tables outlive their windows, so only a window at a new kernel address needs any. */
static void open_further_session(void)
{
	OK(dup(device.fd));
	open_session();
}

static int create_window(void)
{
	return grow_window(memory, 0);
}

static void open_empty_window(void)
{
	open_session();
	memory = reserve_window();
	EQUAL(create_window(), 0);
}

static int pin_window(void)
{
	return grow_window(memory, 2 * PAGE);
}

/* Pinning these has to allocate them. */
static void get_untouched_pages(void)
{
	memory = allocate(2 * PAGE, MAP_PRIVATE);
}

static int map_pages(void)
{
	return RUN(program, (long)memory, 2 * PAGE).result;
}

TEST(each_allocation_of_a_session_fails)
{
	int first_fd = OK(dup(0));

	set_up_injection();
	inject_below_modules(true);
	sweep("open", close_device, open_device);
	close_device();

	open_session();
	program = OK(load_caller(__NR_getpid));
	sweep("attach", open_session, attach);

	memory = reserve_window();
	sweep("create a window", open_further_session, create_window);
	sweep("grow a window", open_empty_window, pin_window);

	program = attach_mapper();
	sweep("map", get_untouched_pages, map_pages);

	OK(close_range(first_fd, ~0U, 0));
	await_everything_released();
}

static struct fastcall *fastcall;

static int register_and_map(void)
{
	void *region;
	int slot;

	fastcall_close(fastcall);
	slot = fastcall_open("copy", &fastcall);
	return slot < 0 ? slot : fastcall_map(fastcall, 0, &region, NULL);
}

/* Only a process's first fastcall allocates its fastcall space, so each attempt is a process. */
TEST(each_allocation_of_a_fastcall_fails)
{
	int refused = 0, nth = 1;

	inject_below_modules(false);
	for (;; nth++) {
		pid_t child = OK(fork());
		int result, status;

		if (!child) {
			set_up_injection();
			if (!attempt(nth, register_and_map, &result))
				_exit(result ? 1 : 0);
			CHECK(!result || result == -ENOMEM);
			EQUAL(register_and_map(), 0);
			_exit(result ? 3 : 2);
		}
		status = reap(child);
		if (!status)
			break;
		CHECK(status == W_EXITCODE(2, 0) || status == W_EXITCODE(3, 0));
		refused += status == W_EXITCODE(3, 0);
	}
	CHECK(refused);
	dprintf(STDOUT_FILENO, "fastcall: %d injected, %d refused\n", nth - 1, refused);
}
