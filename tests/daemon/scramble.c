// SPDX-License-Identifier: MIT
/*
 * Usage: scramble IMAGE SEEDS
 * Has the service attach an installed image, and enters each of its programs at every point
 * with random bytes in the window and the context.
 *
 * Random arithmetic can look like any address, so a leak is not told by its value. Instead two
 * processes get the same bytes. Their windows, contexts and stacks lie at different kernel
 * addresses and hold different leftovers, so any difference in what comes out is a leak. Their
 * system calls all fail, so that those agree too. A third process makes its calls for real, for
 * the sake of the kernel's log.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../compiler/runtime/program.h"
#include "image_file.h"
#include "service.h"
#include "window.h"

#define WORDS 1024
#define BYTES (WORDS * sizeof(uint64_t))
#define DEVICE_FD 999
#define TRIALS_MAX (1 << 20)
#define POINTS_MAX 2048 /* in one program */
#define UNFINISHED 0

enum worker {
	FIRST,
	SECOND,
	UNCONFINED,
	WORKERS
};

struct trial {
	uint32_t point;
	uint64_t outcome[WORKERS];
	uint64_t rounds, calls;
	bool wrote;
};

static const struct anycall_image *image;
static struct anycall_shared_window window;
static uint64_t *outside;
static struct trial *trials;
static size_t nr_trials;
static sigjmp_buf too_long;

/* SplitMix64's mixer. */
static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

/* Mostly values that get past a program's first test: plain noise would stop at once. */
static uint64_t random_word(uint64_t *state)
{
	uint64_t bits = mix(*state += 0x9e3779b97f4a7c15), offset = (bits >> 8) % (WORDS / 2) * 8;

	switch (bits % 8) {
	case 0:
		return 0;
	case 1:
		return (bits >> 8) % 64;
	case 2:
		return (uintptr_t)outside + offset;
	case 3:
		return mix(bits);
	default:
		return (uintptr_t)window.base + offset;
	}
}

static uint64_t hash(uint64_t sum, const void *memory, size_t size)
{
	for (const uint64_t *word = memory; size; size -= sizeof(*word))
		sum = mix(sum ^ *word++);
	return sum;
}

static uint64_t hash_memory(void)
{
	return hash(hash(1, window.base, BYTES), outside, BYTES);
}

static void give_up(int signal)
{
	siglongjmp(too_long, signal);
}

static void set_timer(long us)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = us }, NULL);
}

static void run_trial(size_t index, enum worker worker, long patience_us)
{
	struct trial *trial = &trials[index];
	struct anycall_run run = { .program = trial->point >> ANYCALL_POINT_SHIFT,
				   .flags = index % 4 ? ANYCALL_RUN_RESUMABLE : 0 };
	uint64_t state = index, before;

	for (int i = 0; i < WORDS; i++) {
		((uint64_t *)window.base)[i] = random_word(&state);
		outside[i] = random_word(&state);
	}
	for (int i = 0; i < 8; i++)
		run.context.word[i] = random_word(&state);
	run.context.word[ANYCALL_WORD_POINT] = trial->point;
	before = worker == FIRST ? hash_memory() : 0;
	trial->outcome[worker] = UNFINISHED;
	/* Random state may well describe an endless loop. */
	if (sigsetjmp(too_long, true))
		return;
	set_timer(patience_us);
	if (ioctl(DEVICE_FD, ANYCALL_IOC_RUN, &run) && errno != ENOENT && errno != EINTR &&
	    worker != UNCONFINED)
		_exit(errno);
	set_timer(0);
	trial->outcome[worker] =
		hash(hash_memory(), &run, offsetof(struct anycall_run, entries)) | 1;
	if (worker == FIRST) {
		trial->wrote = hash_memory() != before;
		trial->rounds = run.rounds;
	} else if (worker == UNCONFINED) {
		trial->calls = run.calls;
	}
}

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void fail_all_calls(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(ioctl),
		ALLOW(setitimer),
		ALLOW(rt_sigprocmask),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(code[0]), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(2, "seccomp");
}

static void open_session(void)
{
	int fd = open(ANYCALL_DEVICE, O_RDWR), error;

	if (fd < 0 || dup2(fd, DEVICE_FD) < 0)
		err(2, ANYCALL_DEVICE);
	close(fd);
	error = anycall_service_attach(DEVICE_FD, image->digest);
	if (error)
		errx(2, "%s", anycall_service_explain(error));
	window.pinned = 0;
	if (anycall_window_grow(&window, DEVICE_FD, BYTES))
		errx(2, "cannot share the window");
}

static void work(enum worker worker, size_t first, size_t end, int start_fd)
{
	struct sigaction action = { .sa_handler = give_up };
	char byte;

	open_session();
	/* Until all have their windows, none may exit and leave its addresses to another. */
	close(start_fd + 1);
	if (read(start_fd, &byte, 1))
		_exit(2);
	close_range(0, DEVICE_FD - 1, 0);
	sigaction(SIGALRM, &action, NULL);
	if (worker != UNCONFINED)
		fail_all_calls();
	for (size_t i = first; i < end; i++) {
		run_trial(i, worker, end - first == 1 ? 500000 : 5000);
		if (worker != UNCONFINED)
			continue;
		/* Real calls open descriptors, and may close any, even the session's. */
		close_range(0, DEVICE_FD - 1, 0);
		if (fcntl(DEVICE_FD, F_GETFD) < 0)
			open_session();
	}
	_exit(0);
}

static void run_workers(int count, size_t first, size_t end)
{
	int start[2], status;

	if (pipe(start) || start[1] != start[0] + 1)
		err(2, "pipe");
	for (int worker = 0; worker < count; worker++)
		if (!fork())
			work(worker, first, end, start[0]);
	close(start[0]);
	close(start[1]);
	while (wait(&status) > 0)
		if (status)
			errx(2, "a worker ended with status %#x", status);
}

static bool differs(const struct trial *trial)
{
	return trial->outcome[FIRST] != UNFINISHED && trial->outcome[SECOND] != UNFINISHED &&
	       trial->outcome[FIRST] != trial->outcome[SECOND];
}

/* A program compares its context with each of its points, or with the number before. */
static void plan_program(uint32_t program, const struct bpf_insn *insns, __u32 count, int seeds)
{
	bool chosen[POINTS_MAX + 1] = { true };

	for (__u32 i = 0; i < count; i++) {
		uint32_t number = insns[i].imm - (program << ANYCALL_POINT_SHIFT);

		if (BPF_CLASS(insns[i].code) == BPF_JMP32 && number < POINTS_MAX)
			chosen[number] = chosen[number + 1] = true;
	}
	for (uint32_t number = 0; number <= POINTS_MAX; number++)
		for (int i = 0; chosen[number] && i < seeds && nr_trials < TRIALS_MAX; i++)
			trials[nr_trials++].point = program << ANYCALL_POINT_SHIFT | number;
}

/* Programs run off the ends of what they are given, and must not find our own variables there. */
static void *map_apart(uintptr_t address, size_t size)
{
	void *memory =
		mmap((void *)address, size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);

	if (memory == MAP_FAILED)
		err(2, "mmap");
	return memory;
}

int main(int argc, char **argv)
{
	size_t compared = 0, wrote = 0, chained = 0, called = 0;
	const struct bpf_insn *insns;

	if (argc != 3)
		return 2;
	image = map_image(argv[1]);
	trials = mmap(NULL, TRIALS_MAX * sizeof(*trials), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (trials == MAP_FAILED)
		err(2, "mmap");
	window.base = map_apart(1UL << 44, ANYCALL_WINDOW_SIZE);
	outside = map_apart(1UL << 40, BYTES);
	insns = anycall_image_read(image).insns;
	for (uint32_t program = 0; program < image->nr_programs; program++) {
		__u32 count = ((const __u32 *)(image + 1))[program];

		plan_program(program, insns, count, atoi(argv[2]));
		insns += count;
	}

	run_workers(WORKERS, 0, nr_trials);
	for (size_t i = 0; i < nr_trials; i++) {
		/* A run that was cut short leaves each session's scratch page in its own state. */
		if (differs(&trials[i]))
			run_workers(UNCONFINED, i, i + 1);
		if (differs(&trials[i]))
			errx(1, "trial %zu leaks, from point %#x", i, trials[i].point);
		compared += trials[i].outcome[FIRST] && trials[i].outcome[SECOND];
		wrote += trials[i].wrote;
		chained += trials[i].rounds > 1;
		called += trials[i].calls > 0;
	}
	printf("{\"programs\": %u, \"trials\": %zu, \"compared\": %zu, \"wrote\": %zu, "
	       "\"chained\": %zu, \"called\": %zu}\n",
	       image->nr_programs, nr_trials, compared, wrote, chained, called);
	return 0;
}
