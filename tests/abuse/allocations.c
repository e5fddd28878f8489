// SPDX-License-Identifier: MIT
/*
 * Makes allocations fail, chosen in two ways. A sweep fails the first allocation of an operation,
 * then the second, and so on. That reaches deep into the kernel, but can step over one: slab
 * refills and kmemleak change the count between attempts. So the module's own calls of an
 * allocator are also chosen by their addresses.
 */
#include <anycall/fastcall.h>
#include <limits.h>

#include "abuse.h"

#define DEBUGFS "/sys/kernel/debug/"
#define MODULES_START 0xffffffffc0000000
#define SITES_MAX 64

typedef void strategy(const char *name, void (*prepare)(void), int (*operation)(void));

/* A call of an allocator. */
struct site {
	const char *name;
	unsigned long return_address;
	bool refused;
};

static struct site sites[SITES_MAX];
static int site_count;
static int fail_nth;
static int program;
static char *memory;

static void set(const char *kind, const char *attribute, unsigned long value)
{
	char path[64], text[32];

	snprintf(path, sizeof(path), DEBUGFS "%s/%s", kind, attribute);
	snprintf(text, sizeof(text), "%lu", value);
	write_file(path, text);
}

static void set_for_allocators(const char *attribute, unsigned long value)
{
	set("failslab", attribute, value);
	set("fail_page_alloc", attribute, value);
}

static void set_up_injection(void)
{
	/* The serial console is slow. */
	write_file("/proc/sys/kernel/printk", "1");
	set_for_allocators("ignore-gfp-wait", false);
	set("fail_page_alloc", "ignore-gfp-highmem", false);
	set("fail_page_alloc", "min-order", 0);
	/* Otherwise reading the count of fail-nth could fail too. */
	set("fail_usercopy", "require-start", MODULES_START);
	fail_nth = OK(open("/proc/thread-self/fail-nth", O_RDWR));
}

/* Leaves alone the allocations whose stack has no address from @start up to @end. */
static void inject_below(unsigned long start, unsigned long end)
{
	set_for_allocators("require-start", start);
	set_for_allocators("require-end", end);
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
static bool was_refused(const char *name, int (*operation)(void), int result)
{
	if (result >= 0)
		return false;
	if (result != -ENOMEM && result != -EFAULT)
		FAIL("%s returned %d when an allocation failed", name, result);
	result = operation();
	if (result < 0)
		FAIL("%s still returns %d after an allocation failed", name, result);
	return true;
}

static void sweep(const char *name, void (*prepare)(void), int (*operation)(void))
{
	int injected = 0, refused = 0, result;

	inject_below(MODULES_START, ULONG_MAX);
	/* Long series of allocations come from loops, so samples of them will do. */
	for (int nth = 1;; nth += nth < 16 ? 1 : nth / 4, injected++) {
		prepare();
		if (!attempt(nth, operation, &result))
			break;
		refused += was_refused(name, operation, result);
	}
	OK(result);
	CHECK(refused);
	dprintf(STDOUT_FILENO, "%s: %d injected, %d refused\n", name, injected, refused);
}

/* Fails all allocations below the site, since kvrealloc() and its kin have a second resort. */
static void aim_at_each_site(const char *name, void (*prepare)(void), int (*operation)(void))
{
	for (struct site *site = sites; site < sites + site_count; site++) {
		int result;

		if (site->refused)
			continue;
		prepare();
		inject_below(site->return_address, site->return_address + 1);
		set_for_allocators("probability", 100);
		result = operation();
		set_for_allocators("probability", 0);
		site->refused = was_refused(name, operation, result);
		if (site->refused)
			dprintf(STDOUT_FILENO, "%s: %s\n", site->name, name);
	}
}

/* @list has words such as ".text+0x1e0", which are places in the module. */
static void find_sites(char *list)
{
	for (char *word = strsep(&list, " "); word; word = strsep(&list, " ")) {
		int length = strcspn(word, "+");
		char section[128];

		CHECK(word[length] && site_count < SITES_MAX);
		snprintf(section, sizeof(section), "/sys/module/anycall/sections/%.*s", length,
			 word);
		sites[site_count].name = word;
		sites[site_count++].return_address =
			strtoul(read_file(section), NULL, 0) + strtoul(word + length, NULL, 0);
	}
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

static void fail_each_operation(strategy *fail)
{
	int first_fd = OK(dup(0));

	set_up_injection();
	fail("open", close_device, open_device);
	close_device();

	open_session();
	program = OK(load_caller(__NR_getpid));
	fail("attach", open_session, attach);

	memory = reserve_window();
	fail("create a window", open_further_session, create_window);
	fail("grow a window", open_empty_window, pin_window);

	program = attach_mapper();
	fail("map", get_untouched_pages, map_pages);

	OK(close_range(first_fd, ~0U, 0));
	await_everything_released();
}

TEST(each_allocation_of_a_session_fails)
{
	fail_each_operation(sweep);
}

/* Prints each of $ALLOCATION_SITES whose failure made an operation fail. */
TEST(each_call_of_an_allocator_fails)
{
	char *list = getenv("ALLOCATION_SITES");

	CHECK(list);
	find_sites(list);
	set_for_allocators("times", INT_MAX);
	/* An interrupt's stack leads into the code that it interrupted. */
	set_for_allocators("task-filter", true);
	write_file("/proc/thread-self/make-it-fail", "1");
	fail_each_operation(aim_at_each_site);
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

	inject_below(0, ULONG_MAX);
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
