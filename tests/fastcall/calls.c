// SPDX-License-Identifier: MIT
/* Calling, registering, and what fork and exec do to both. */
#include "harness.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "uapi.h"

SCENARIO(copies)
{
	const char *const providers[] = { "copy", "copy-nt" };

	for (size_t i = 0; i < ARRAY_SIZE(providers); i++) {
		struct function copy = open_function(providers[i]);
		char *from = map_region(copy, 0), *to = map_region(copy, 1);

		for (int byte = 0; byte < 128; byte++)
			from[byte] = byte + 1;
		EQUAL(fastcall0(copy.slot), 0);
		EQUAL(memcmp(from, to, 64), 0);
		EQUAL(to[64], 0);
	}
}

SCENARIO(bad_indices)
{
	const unsigned long indices[] = { 1,	     127,	128,	   129,	      256,
					  1UL << 29, 1UL << 32, 1UL << 61, 1UL << 63, -1UL };

	FAILS(syscall(FASTCALL_SYSCALL_NR, 0), ENOSYS);
	EQUAL(open_function("empty").slot, 0);
	EQUAL(syscall(FASTCALL_SYSCALL_NR, 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(indices); i++)
		FAILS(syscall(FASTCALL_SYSCALL_NR, indices[i]), ENOSYS);
	FAILS(syscall(FASTCALL_SYSCALL_NR + (1L << 32), 0), ENOSYS);
	FAILS(syscall(FASTCALL_SYSCALL_NR + 1, 0), ENOSYS);
}

SCENARIO(full_table)
{
	struct function all[FASTCALL_SLOTS];
	struct fastcall *extra;

	for (int i = 0; i < FASTCALL_SLOTS; i++) {
		all[i] = open_function("probe");
		EQUAL(all[i].slot, i);
	}
	EQUAL(fastcall_open("probe", &extra), -ENOSPC);
	fastcall_close(all[70].handle);
	for (int i = 0; i < FASTCALL_SLOTS; i++)
		EQUAL(probe_works(i), i != 70);
	EQUAL(open_function("empty").slot, 70);
	EQUAL(fastcall0(70), 0);
}

SCENARIO(bad_requests)
{
	struct fastcall_registration request = { .flags = 1 };
	int fd = open("/dev/fastcall/empty", O_RDWR);
	struct fastcall *handle;

	FAILS(open("/dev/fastcall/empty", O_RDONLY), EACCES);
	FAILS(ioctl(fd, FASTCALL_IOC_REGISTER, &request), EINVAL);
	FAILS(ioctl(fd, FASTCALL_IOC_REGISTER, NULL), EFAULT);
	FAILS(ioctl(fd, FASTCALL_IOC_REMOVE), EPERM);
	FAILS(ioctl(fd, _IO(0xFC, 7)), ENOTTY);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0), EPERM);
	request.flags = 0;
	EQUAL(ioctl(fd, FASTCALL_IOC_REGISTER, &request), 0);
	FAILS(ioctl(fd, FASTCALL_IOC_REGISTER, &request), EALREADY);
	EQUAL(fastcall0(request.slot), 0);
	close(fd);
	EQUAL(fastcall0(request.slot), -ENOSYS);

	/* A registration whose answer cannot be delivered is undone. */
	fd = open("/dev/fastcall/empty", O_RDWR);
	FAILS(ioctl(fd, FASTCALL_IOC_REGISTER,
		    mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
	      EFAULT);
	EQUAL(fastcall0(0), -ENOSYS);

	EQUAL(fastcall_open("nothing", &handle), -ENOENT);
	EQUAL(fastcall_open("../null", &handle), -EINVAL);
	EQUAL(setuid(1000), 0);
	EQUAL(fastcall_open("empty", &handle), -EACCES);
}

/* rax, rbx, rcx, rdx, rsi, rdi, rbp, r8 to r15, then the flags. */
static unsigned long before[16], after[16], saved_rsp, returned_to, returned_rsp;

/* The stack pointer is the kernel's own text, which the call must not use or change. */
static void call_with_registers(void)
{
	__asm__ volatile(".set at, 0; lea -128(%%rsp), %%rsp; push %%rbp\n"
			 "push 15 * 8 + %[in]; popf\n"
			 "mov %%rsp, %[saved]; movabs $0xffffffff81000000, %%rsp\n"
			 ".irp r,rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n"
			 "mov at + %[in], %%\\r; .set at, at + 8\n"
			 ".endr\n"
			 "syscall\n"
			 "1: .set at, 0\n"
			 ".irp r,rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n"
			 "mov %%\\r, at + %[out]; .set at, at + 8\n"
			 ".endr\n"
			 "mov %%rsp, %[rsp]; mov %[saved], %%rsp; pushf; pop at + %[out]; cld\n"
			 "lea 1b(%%rip), %%rax; mov %%rax, %[to]; pop %%rbp; lea 128(%%rsp), %%rsp"
			 : [out] "=m"(after), [saved] "+m"(saved_rsp), [to] "=m"(returned_to),
			   [rsp] "=m"(returned_rsp)
			 : [in] "m"(before)
			 : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
			   "r12", "r13", "r14", "r15", "cc", "memory");
}

static void check_registers(int slot)
{
	enum {
		RAX,
		RBX,
		RCX,
		RDX,
		RSI,
		RDI,
		RBP,
		R8,
		R9,
		R10,
		R11,
		FLAGS = 15
	};
	const unsigned int clobbered =
		1 << RDX | 1 << RSI | 1 << RDI | 1 << R8 | 1 << R9 | 1 << R10;

	for (int i = 0; i < FLAGS; i++)
		before[i] = 0x1111111100 * (i + 1);
	before[RAX] = FASTCALL_SYSCALL_NR;
	before[RDI] = slot;
	before[FLAGS] = 0xec7; /* OF, DF, IF, SF, ZF, PF and CF */
	call_with_registers();

	CHECK((long)after[RAX] != -ENOSYS && (long)after[RAX] > -4096);
	EQUAL(after[RCX], returned_to);
	EQUAL(after[R11], before[FLAGS]);
	EQUAL(returned_rsp, 0xffffffff81000000);
	for (int i = RBX; i <= FLAGS; i++) {
		bool cleared = (clobbered >> i & 1) && (after[i] == 0 || after[i] == returned_to);

		if (i != RCX && i != R11 && !cleared)
			EQUAL(after[i], before[i]);
	}
}

SCENARIO(registers)
{
	for (char **provider = arguments; *provider; provider++)
		check_registers(open_function(*provider).slot);
}

static void *send_nmis(void *done)
{
	pin(0);
	while (read_number("/sys/module/fastcall_probe/parameters/nmis_inside") < 30)
		write_file("/sys/module/fastcall_probe/parameters/send_nmi", "1");
	*(atomic_bool *)done = true;
	return NULL;
}

/* The probe is hit on its own stack, and the sloppy function on the stack that the user chose. */
SCENARIO(nmis)
{
	const char *const providers[] = { "probe", "sloppy" };

	pin(1);
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++) {
		int slot = open_function(providers[i]).slot;
		atomic_bool done = false;
		pthread_t thread;

		write_file("/sys/module/fastcall_probe/parameters/nmis_inside", "0");
		EQUAL(pthread_create(&thread, NULL, send_nmis, &done), 0);
		while (!done) {
			check_registers(slot);
			CHECK(i || probe_works(slot));
		}
		pthread_join(thread, NULL);
	}
}

SCENARIO(fork_resets)
{
	struct function probe = open_function("probe");
	void *calls = map_region(probe, 0);
	pid_t child = checked_fork();

	if (!child) {
		CHECK(!probe_works(probe.slot));
		/* The address is free, and closing the inherited handle leaves it alone. */
		CHECK(mmap(calls, PAGE, PROT_READ,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == calls);
		fastcall_close(probe.handle);
		EQUAL(*(volatile char *)calls, 0);
		CHECK(probe_works(open_function("probe").slot));
		_exit(0);
	}
	reap(child);
	CHECK(probe_works(probe.slot));
	EQUAL(*(volatile long *)calls, 1);
}

SCENARIO(exec_resets)
{
	struct fastcall_registration request = {};

	if (arguments[0]) {
		EQUAL(fastcall0(0), -ENOSYS);
		FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, 100, 0), EPERM);
		EQUAL(open_function("empty").slot, 0);
		EQUAL(close(100), 0);
		EQUAL(fastcall0(0), 0);
		return;
	}
	EQUAL(fcntl(open("/dev/fastcall/copy", O_RDWR | O_CLOEXEC), F_DUPFD, 100), 100);
	EQUAL(ioctl(100, FASTCALL_IOC_REGISTER, &request), 0);
	EQUAL(fastcall0(0), 0);
	CHECK(!execl("/proc/self/exe", "scenarios", "exec_resets", "again", NULL));
}

static void print_space(const char *title)
{
	FILE *space = fopen("/proc/fastcall-space", "r");

	CHECK(space);
	printf("# %s\n", title);
	for (int c; (c = getc(space)) != EOF;)
		putchar(c);
	fclose(space);
}

static void use_and_print(const char *title, char **providers)
{
	print_space("fresh");
	for (; *providers; providers++)
		CHECK(fastcall3(open_function(*providers).slot, 2 | 1UL << 32, 0, 0) != -ENOSYS);
	print_space(title);
}

/* The parent keeps its fastcalls while the child makes the same ones. */
SCENARIO(spaces)
{
	pid_t child;

	use_and_print("parent", arguments);
	child = checked_fork();
	if (child)
		reap(child);
	else
		use_and_print("child", arguments);
}
