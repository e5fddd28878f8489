// SPDX-License-Identifier: MIT
/* No memory system call reaches the fastcall space, or gives more of a region than its kind. */
#include "harness.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/uio.h>

#include "uapi.h"

#define SYS_MSEAL 462
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define RW (PROT_READ | PROT_WRITE)
#define LAST_ADVICE 25

/* A kernel without the call would refuse it too, and prove nothing. */
#define REFUSED(call) CHECK((long)(call) == -1 && errno != ENOSYS)

static sigjmp_buf after_fault;

static void on_fault(int signal)
{
	siglongjmp(after_fault, signal);
}

static void try_directly(char *target)
{
	signal(SIGSEGV, on_fault);
	if (!sigsetjmp(after_fault, 1))
		EQUAL(*(volatile char *)target, 256);
	if (!sigsetjmp(after_fault, 1))
		EQUAL(*(volatile char *)target = 0, 256);
	if (!sigsetjmp(after_fault, 1)) {
		((void (*)(void))target)();
		CHECK(false);
	}
	signal(SIGSEGV, SIG_DFL);
}

static void try_remapping(char *target)
{
	char *own = mmap(NULL, PAGE, RW, ANONYMOUS, -1, 0);
	int segment = shmget(IPC_PRIVATE, PAGE, 0600);
	int faults = syscall(SYS_userfaultfd, 0);
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { .range = { (uintptr_t)target, PAGE },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_copy copy = { .dst = (uintptr_t)target, .src = (uintptr_t)own, .len = PAGE };
	unsigned char resident;

	REFUSED(mmap(target, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0));
	REFUSED(mmap(target, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	CHECK(mmap(target, PAGE, RW, ANONYMOUS, -1, 0) != target);
	REFUSED(munmap(target, PAGE));
	REFUSED(munmap(own, target + PAGE - own));
	REFUSED(mprotect(target, PAGE, RW));
	REFUSED(syscall(SYS_pkey_mprotect, target, PAGE, RW, -1));
	REFUSED(mremap(target, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, own));
	REFUSED(mremap(own, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target));
	REFUSED(syscall(SYS_remap_file_pages, target, PAGE, 0, 0, 0));
	REFUSED(syscall(SYS_MSEAL, target, PAGE, 0));
	REFUSED(syscall(SYS_mlock, target, PAGE));
	REFUSED(syscall(SYS_mlock2, target, PAGE, 0));
	REFUSED(syscall(SYS_munlock, target, PAGE));
	REFUSED(msync(target, PAGE, MS_INVALIDATE));
	REFUSED(mincore(target, PAGE, &resident));
	CHECK(syscall(SYS_brk, target) != (long)target);
	for (int advice = 0; advice <= LAST_ADVICE; advice++)
		REFUSED(madvise(target, PAGE, advice));

	CHECK(segment >= 0);
	REFUSED(shmat(segment, target, SHM_REMAP));
	REFUSED(shmdt(target));
	shmctl(segment, IPC_RMID, NULL);

	EQUAL(ioctl(faults, UFFDIO_API, &api), 0);
	REFUSED(ioctl(faults, UFFDIO_REGISTER, &range));
	REFUSED(ioctl(faults, UFFDIO_COPY, &copy));
	close(faults);
}

static void try_copying(char *target)
{
	int memory = open("/proc/self/mem", O_RDWR), pages = open("/proc/self/pagemap", O_RDONLY);
	int self = syscall(SYS_pidfd_open, getpid(), 0), ends[2];
	long word = 0;
	struct iovec near = { &word, sizeof(word) }, far = { target, sizeof(word) };

	CHECK(memory >= 0 && pages >= 0 && self >= 0 && pipe(ends) == 0);
	EQUAL(lseek(memory, (off_t)target, SEEK_SET), (long)target);
	FAILS(read(memory, &word, sizeof(word)), EIO);
	FAILS(write(memory, &word, sizeof(word)), EIO);
	EQUAL(pread(pages, &word, sizeof(word), (uintptr_t)target / PAGE * 8), 0);
	FAILS(process_vm_readv(getpid(), &near, 1, &far, 1, 0), EFAULT);
	FAILS(process_vm_writev(getpid(), &near, 1, &far, 1, 0), EFAULT);
	REFUSED(syscall(SYS_process_madvise, self, &far, 1, MADV_COLD, 0));
	FAILS(write(ends[1], target, sizeof(word)), EFAULT);
	FAILS(vmsplice(ends[1], &far, 1, 0), EFAULT);
	EQUAL(write(ends[1], &word, sizeof(word)), sizeof(word));
	FAILS(read(ends[0], target, sizeof(word)), EFAULT);
	FAILS(syscall(SYS_futex, target, FUTEX_WAIT, 0, NULL), EFAULT);
}

/* The table, the parameters, the stacks, and the text and region of slot 0. */
static const unsigned long offsets[] = { 0, 0x1000, 0x200000, 0x400000, 0x440000 };

SCENARIO(space_is_unreachable)
{
	struct function probe = open_function("probe");

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		char *target = (char *)space_base() + offsets[i];

		try_directly(target);
		try_remapping(target);
		try_copying(target);
		CHECK(probe_works(probe.slot));
	}
	EQUAL(mlockall(MCL_CURRENT | MCL_ONFAULT), 0);
	EQUAL(munlockall(), 0);
	CHECK(probe_works(probe.slot));
	EQUAL(*(long *)map_region(probe, 0), ARRAY_SIZE(offsets) + 1);
}

SCENARIO(tracer_cannot_reach_space)
{
	pid_t child = checked_fork();

	if (!child) {
		struct function probe = open_function("probe");

		EQUAL(ptrace(PTRACE_TRACEME, 0, 0, 0), 0);
		raise(SIGSTOP);
		_exit(!probe_works(probe.slot));
	}
	EQUAL(waitpid(child, NULL, 0), child);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		FAILS(ptrace(PTRACE_PEEKDATA, child, space_base() + offsets[i], 0), EIO);
		FAILS(ptrace(PTRACE_POKEDATA, child, space_base() + offsets[i], 0), EIO);
	}
	EQUAL(ptrace(PTRACE_CONT, child, 0, 0), 0);
	reap(child);
}

/* The template has a writable, a read-only and a private region, in this order. */
SCENARIO(regions_keep_their_kind)
{
	int fd = open("/dev/fastcall/template", O_RDWR), memory = open("/proc/self/mem", O_RDWR);
	const off_t window = FASTCALL_WINDOW_SIZE;
	struct fastcall_registration registration = {};
	long *request, *totals, word = 9;
	struct iovec near = { &word, sizeof(word) }, far = near;

	EQUAL(ioctl(fd, FASTCALL_IOC_REGISTER, &registration), 0);
	EQUAL(registration.regions[2].size, 0);
	FAILS(mmap(NULL, PAGE, RW, MAP_SHARED, fd, window), EACCES);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 2 * window), EACCES);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 3 * window), EACCES);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 7 * window), EINVAL);
	FAILS(mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0), EINVAL);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE), EINVAL);
	FAILS(mmap(NULL, PAGE, RW, MAP_PRIVATE, fd, 0), EINVAL);
	REFUSED(mmap(NULL, PAGE, PROT_EXEC, MAP_SHARED, fd, 0));

	request = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0);
	far.iov_base = totals = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, window);
	CHECK(request != MAP_FAILED && totals != MAP_FAILED);
	FAILS(mprotect(totals, PAGE, RW), EACCES);
	FAILS(pwrite(memory, &word, sizeof(word), (off_t)totals), EIO);
	FAILS(process_vm_writev(getpid(), &near, 1, &far, 1, 0), EFAULT);
	REFUSED(mremap(request, PAGE, 2 * window, MREMAP_MAYMOVE));
	REFUSED(syscall(SYS_remap_file_pages, mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0), PAGE, 0,
			window / PAGE, 0));
	REFUSED(madvise(request, PAGE, MADV_DOFORK));

	/* Whatever happens to the process's view, the function keeps its own. */
	request[1] = 5;
	EQUAL(madvise(request, PAGE, MADV_DONTNEED), 0);
	EQUAL(request[1], 5);
	CHECK(mmap(request, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0) == request);
	EQUAL(fastcall0(registration.slot), 5);
	EQUAL(totals[0], 5);
	EQUAL(ioctl(fd, FASTCALL_IOC_REMOVE), 0);
	EQUAL(madvise(totals, PAGE, MADV_DONTNEED), 0);
	EQUAL(totals[0], 5);
}
