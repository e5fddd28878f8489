// SPDX-License-Identifier: MIT
#include "harness.h"

#include <fcntl.h>
#include <sched.h>

extern const struct scenario *const __start_scenarios[], *const __stop_scenarios[];

void fail(const char *text, const char *file, int line)
{
	fprintf(stderr, "%s:%d: failed: %s (errno: %s)\n", file, line, text, strerror(errno));
	_exit(1);
}

void check_equal(long actual, long expected, const char *text, const char *file, int line)
{
	if (actual == expected)
		return;
	fprintf(stderr, "got %ld (%#lx), expected %ld\n", actual, actual, expected);
	fail(text, file, line);
}

struct function open_function(const char *provider)
{
	struct function function;

	function.slot = fastcall_open(provider, &function.handle);
	if (function.slot < 0)
		fail(fastcall_strerror(function.slot), provider, 0);
	return function;
}

void *map_region(struct function function, unsigned int region)
{
	void *address;

	EQUAL(fastcall_map(function.handle, region, &address, NULL), 0);
	return address;
}

bool probe_works(int slot)
{
	/* These differ between threads, so a stack that two of them shared would show. */
	static _Thread_local unsigned long a;
	unsigned long b = (uintptr_t)&a & 0xffffff;
	long result = fastcall3(slot, ++a, b, 77);

	if (result == -ENOSYS)
		return false;
	EQUAL(result, (32 * a + 496 * b) ^ 77 ^ 0x5a5a);
	return true;
}

static void *call_forever(void *argument)
{
	struct caller *caller = argument;

	pin(1);
	while (!caller->stop) {
		atomic_fetch_add(probe_works(caller->slot) ? &caller->hits : &caller->misses, 1);
		let_other_cpu_run();
		/* With PTI this empties QEMU's TLB, which would hide a page unmapped too early. */
		getppid();
	}
	return NULL;
}

void start_caller(struct caller *caller, int slot)
{
	*caller = (struct caller){ .slot = slot };
	pin(0);
	EQUAL(pthread_create(&caller->thread, NULL, call_forever, caller), 0);
}

void stop_caller(struct caller *caller)
{
	caller->stop = true;
	EQUAL(pthread_join(caller->thread, NULL), 0);
}

void await_progress(atomic_long *counter)
{
	for (long start = *counter; *counter < start + 2;)
		let_other_cpu_run();
}

void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	EQUAL(sched_setaffinity(0, sizeof(set), &set), 0);
}

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	CHECK(fd >= 0);
	EQUAL(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

long read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	long number;

	CHECK(file && fscanf(file, "%ld", &number) == 1);
	fclose(file);
	return number;
}

pid_t checked_fork(void)
{
	pid_t child;

	fflush(stdout);
	child = fork();
	CHECK(child >= 0);
	return child;
}

void reap(pid_t child)
{
	int status;

	EQUAL(waitpid(child, &status, 0), child);
	EQUAL(status, 0);
}

unsigned long space_base(void)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	void *high = mmap((void *)(1UL << 50), PAGE, PROT_NONE, flags, -1, 0);

	if (high == MAP_FAILED)
		return 0xffff878000000000;
	munmap(high, PAGE);
	return 0xff0f000000000000;
}

int main(int argc, char **argv)
{
	for (const struct scenario *const *each = __start_scenarios; each < __stop_scenarios;
	     each++) {
		if (argc > 1 && strcmp(argv[1], (*each)->name) == 0) {
			(*each)->run(argv + 2);
			return 0;
		}
	}
	fail("there is no such scenario", __FILE__, __LINE__);
}
