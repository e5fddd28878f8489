// SPDX-License-Identifier: MIT
/* What the kernel takes for granted of a system call or a BPF program, and a run must supply. */
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "filters.h"
#include "harness.h"

#define MILLISECOND 1000000L

/* Has io_uring interrupt this thread with task work, soon. */
static void start_ring_timeout(void)
{
	struct __kernel_timespec soon = { .tv_nsec = 30 * MILLISECOND };
	struct io_uring_params ring = {};
	int fd = OK(syscall(SYS_io_uring_setup, 1, &ring));
	char *queue = (char *)OK(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING));
	struct io_uring_sqe *entry =
		(void *)OK(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES));

	*entry =
		(struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT, .addr = (long)&soon, .len = 1 };
	*(__u32 *)(queue + ring.sq_off.tail) = 1;
	EQUAL(syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0), 1);
}

TEST(task_work_does_not_interrupt_calls)
{
	/* Longer than a signal may wait. */
	const struct itimerspec later = { .it_value.tv_nsec = 200 * MILLISECOND };
	int timer = OK(timerfd_create(CLOCK_MONOTONIC, 0));
	long ticks;
	/* The first is made again, and the second goes on from its restart block. */
	int reader = SCRIPT(STEP(__NR_timerfd_settime, timer, 0, &later),
			    STEP(__NR_read, timer, &ticks, sizeof(ticks)));
	int sleeper = SCRIPT(STEP(ANYCALL_FN_SYSCALL, __NR_nanosleep, &later.it_value),
			     STEP(__NR_getpid));
	struct anycall_run request;

	start_ring_timeout();
	EQUAL(RUN(reader).context.word[1], sizeof(ticks));
	start_ring_timeout();
	request = RUN(sleeper);
	EQUAL(request.context.word[0], 0);
	EQUAL(request.context.word[1], getpid());
}

static int wake[2];

static void *take_signal(void *unused)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	EQUAL(read(wake[0], &byte, 1), 1);
	EQUAL(sigwaitinfo(&all, NULL), SIGUSR1);
	return unused;
}

TEST(signal_taken_by_another_thread_does_not_interrupt_calls)
{
	const struct timespec brief = { .tv_nsec = MILLISECOND };
	sigset_t signals;
	pthread_t thread;
	int program;

	catch_signal(SIGUSR1, 0);
	OK(pipe(wake));
	pin(0, 0);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	OK(sigprocmask(SIG_BLOCK, &signals, NULL));
	EQUAL(pthread_create(&thread, NULL, take_signal, NULL), 0);
	OK(sigprocmask(SIG_UNBLOCK, &signals, NULL));
	/* So that it has taken the signal by the end of the write. */
	EQUAL(pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){ 1 }), 0);
	program = SCRIPT(STEP(__NR_kill, getpid(), SIGUSR1), STEP(__NR_write, wake[1], "", 1),
			 STEP(__NR_nanosleep, &brief));
	EQUAL(RUN(program).context.word[2], 0);
	EQUAL(pthread_join(thread, NULL), 0);
	EQUAL(signals_caught, 0);
}

TEST(result_that_looks_like_a_stop_is_delivered)
{
	int fd = OK(open("/proc/self/mem", O_RDONLY));
	int programs[] = { SCRIPT(STEP(__NR_lseek, fd, ANYCALL_STOPPED, SEEK_SET)),
			   SCRIPT(STEP(ANYCALL_FN_SYSCALL, __NR_lseek, fd, ANYCALL_STOPPED)) };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct anycall_run request = RUN_RESUMABLE(programs[i]);

		EQUAL(request.stop, ANYCALL_STOP_COMPLETED);
		EQUAL(request.stop_result, ANYCALL_STOPPED);
		EQUAL(RUN(programs[i]).context.word[0], ANYCALL_STOPPED);
	}
}

enum progress {
	IN_LOOP = 1,
	PAST_LOOP
};

static volatile long *progress;
static struct step busy_step;

#define REPORT(value) SET64(R1, progress), SET(R2, value), KFUNC(ANYCALL_FN_STORE8)

static void outstay_a_cpu_timer(void)
{
	const long *word = busy_step.word;
	int program;

	open_session();
	/* ANYCALL_FN_MAP_ERROR only asks whether the run has been stopped. */
	program = PROGRAM(REPORT(IN_LOOP), JUMP_IF_SPENT(9), SET64(R1, word[1]), SET64(R2, word[2]),
			  SET(R3, word[3]), SET(R4, 0), KFUNC(word[0]), KFUNC(ANYCALL_FN_MAP_ERROR),
			  JUMP_IF(BPF_JEQ, R0, 0, -10), REPORT(PAST_LOOP), RETURN(0));
	OK(setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 10000 }, NULL));
	RUN_RESUMABLE(program);
}

/* The loop's own budget may run out first on a busy machine, so it gets more than one try. */
static bool is_killed_in_loop(struct step step)
{
	busy_step = step;
	progress = allocate(PAGE, MAP_SHARED);
	return reap(spawn(outstay_a_cpu_timer)) == SIGPROF && *progress == IN_LOOP;
}

TEST(cpu_timers_fire_between_copies)
{
	char *memory = allocate(2 * PAGE, MAP_PRIVATE);

	AWAIT(is_killed_in_loop(STEP(ANYCALL_FN_COPY_USER, memory, memory + PAGE, PAGE)));
}

TEST(task_work_runs_after_a_fault)
{
	AWAIT(is_killed_in_loop(STEP(ANYCALL_FN_LOAD8, NULL)));
	AWAIT(is_killed_in_loop(STEP(ANYCALL_FN_STORE8, NULL)));
	AWAIT(is_killed_in_loop(STEP(ANYCALL_FN_SWAP, NULL, 8)));
}

static void be_checkpointed(void)
{
	open_session();
	filter_call(__NR_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	EQUAL(KCALL(__NR_getppid), -EDOM);
	OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	raise(SIGSTOP);
	EQUAL(KCALL(__NR_getppid), OK(syscall(SYS_getppid)));
}

TEST(seccomp_can_be_suspended_by_a_tracer)
{
	pid_t child = spawn(be_checkpointed);

	CHECK(WIFSTOPPED(reap(child)));
	OK(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_SUSPEND_SECCOMP));
	OK(ptrace(PTRACE_CONT, child, NULL, NULL));
	EQUAL(reap(child), 0);
}

#define ATOMIC_ADD(dst) INSN(BPF_STX | BPF_ATOMIC | BPF_DW, dst, R1, 0, BPF_ADD)

TEST(vet_refuses_atomics_on_mappings)
{
	PROGRAM(GET_WINDOW, UNLESS_NULL, SET(R1, 1), ATOMIC_ADD(R0), RETURN(0));
	EQUAL(try_attach(CODE(GET(R1, 0), SET(R2, 8), KFUNC(ANYCALL_FN_MAP), UNLESS_NULL,
			      MOV(R7, R0), MOV(R1, R0), SET(R2, 8), KFUNC(ANYCALL_FN_MAPPED),
			      JUMP_IF(BPF_JEQ, R0, 0, 2), SET(R1, 1), ATOMIC_ADD(R0), MOV(R1, R7),
			      KFUNC(ANYCALL_FN_UNMAP), RETURN(0))),
	      -EACCES);
}

/* Loads a program each of whose functions is an int f(void) of two instructions. */
static int load_with_btf(int target, struct bpf_insn *insns, size_t count)
{
	struct btf *btf = btf__new_empty();
	int type = OK(btf__add_func_proto(btf, btf__add_int(btf, "int", 4, BTF_INT_SIGNED)));
	const struct bpf_func_info functions[] = {
		{ 0, OK(btf__add_func(btf, "first", BTF_FUNC_GLOBAL, type)) },
		{ 2, OK(btf__add_func(btf, "second", BTF_FUNC_GLOBAL, type)) },
	};
	struct bpf_prog_load_opts options = {
		.sz = sizeof(options),
		.prog_flags = target ? 0 : BPF_F_SLEEPABLE,
		.attach_prog_fd = target,
		.attach_btf_id = target ? functions[1].type_id : 0,
		.func_info = functions,
		.func_info_cnt = count / 2,
		.func_info_rec_size = sizeof(functions[0]),
	};
	int fd;

	OK(btf__load_into_kernel(btf));
	options.prog_btf_fd = btf__fd(btf);
	fd = OK(bpf_prog_load(target ? BPF_PROG_TYPE_EXT : BPF_PROG_TYPE_SYSCALL, NULL, "GPL",
			      insns, count, &options));
	btf__free(btf);
	return fd;
}

static int link_replacement(int target)
{
	return bpf_raw_tracepoint_open(NULL,
				       load_with_btf(target, LIST(struct bpf_insn, RETURN(2))));
}

TEST(attached_programs_cannot_be_replaced)
{
	int target = load_with_btf(0, LIST(struct bpf_insn, CALL_LOCAL(1), EXIT, RETURN(1)));
	int link = OK(link_replacement(target)), program;

	EQUAL(anycall_device_attach(&device, target), -EACCES);
	close(link);
	program = OK(anycall_device_attach(&device, target));
	EQUAL(link_replacement(target), -EBUSY);
	EQUAL(RUN(program).result, 1);
	open_session();
	OK(link_replacement(target));
}
