// SPDX-License-Identifier: MIT
/* A process whose runners run programs, while its main thread takes away what they use. */
#include <anycall/fastcall.h>
#include <pthread.h>
#include <time.h>

#include "race.h"

/* Each runner has this much memory to map and copy. */
#define SLICE (4 * PAGE)
#define WINDOW_PAGES 64
#define FIRST_SPARE_FD 400

/* The words of the context. */
enum {
	TOKEN_AT,
	TOKEN_VALUE,
	ADDRESS,
	SIZE,
	DURATION,
	ROUNDS,
	OUTCOME
};

#define ANNOUNCE GET(R1, TOKEN_AT), GET(R2, TOKEN_VALUE), KFUNC(ANYCALL_FN_STORE8)
#define REPEAT(program)                                                             \
	GET(R1, ROUNDS), ADD(R1, -1), PUT(ROUNDS, R1), JUMP_IF(BPF_JSLE, R1, 0, 2), \
		RETURN(ANYCALL_AGAIN + (program)), RETURN(0)
/*
 * Leaves the token at R8 during a sleep, and reads it back. KASAN does not see the accesses of
 * BPF programs, but a page that was freed meanwhile would soon have other contents.
 */
#define HOLD                                                                             \
	GET(R1, TOKEN_VALUE), STORE(R8, 0, R1), ANNOUNCE, GET(R1, DURATION), SET(R2, 0), \
		KFUNC(__NR_nanosleep), LOAD(R1, R8, 0), PUT(OUTCOME, R1)
#define HOLD_LENGTH 10

static struct worker *self;
static unsigned int first_stream;
static int programs[NR_PROGRAMS];
static char *slices, *window;
static long window_pages;
static _Thread_local atomic_long *own_token;

bool in_a_run(const struct worker *worker)
{
	for (int i = 0; i < RUNNERS; i++) {
		if (worker->tokens[i])
			return true;
	}
	return false;
}

/* The device appears before insmod has finished, and until then the verifier refuses. */
static void load_program(enum program program, struct bpf_insn *insns, size_t count)
{
	AWAIT((programs[program] = load(insns, count)) >= 0);
}

static void load_programs(void)
{
	load_program(CALLING, CODE(ANNOUNCE, SET(R1, STDERR_FILENO), GET(R2, SIZE),
				   KFUNC(__NR_dup2), GET(R1, SIZE), KFUNC(__NR_close),
				   KFUNC(__NR_gettid), PUT(OUTCOME, R0), REPEAT(CALLING)));
	load_program(COPYING, CODE(ANNOUNCE, GET(R1, ADDRESS), MOV(R2, R1), ADD(R2, SLICE / 2),
				   SET(R3, SLICE / 2), KFUNC(ANYCALL_FN_COPY_USER),
				   PUT(OUTCOME, R0), REPEAT(COPYING)));
	load_program(MAPPING, CODE(GET(R1, ADDRESS), GET(R2, SIZE), KFUNC(ANYCALL_FN_MAP),
				   JUMP_IF(BPF_JNE, R0, 0, 2), KFUNC(ANYCALL_FN_MAP_ERROR), EXIT,
				   MOV(R7, R0), MOV(R1, R7), SET(R2, 8), KFUNC(ANYCALL_FN_MAPPED),
				   MOV(R8, R0), JUMP_IF(BPF_JEQ, R8, 0, HOLD_LENGTH), HOLD,
				   MOV(R1, R7), KFUNC(ANYCALL_FN_UNMAP), RETURN(0)));
	/* Its first store lands on either side of the window's moving end. */
	load_program(USING_WINDOW, CODE(GET_WINDOW, UNLESS_NULL, MOV(R8, R0), GET(R1, SIZE),
					AND(R1, ANYCALL_WINDOW_SIZE - 1), ADD_REG(R0, R1),
					STORE_IMM(BPF_B, R0, 0, 1), GET(R1, ADDRESS),
					AND(R1, PAGE - 8), ADD_REG(R8, R1), HOLD, RETURN(0)));
}

static void furnish_session(void)
{
	window_pages = 1;
	EQUAL(grow_window(window, PAGE), 0);
	for (int i = 0; i < NR_PROGRAMS; i++)
		EQUAL(anycall_device_attach(&device, programs[i]), i);
}

static bool cut_short(long result)
{
	return result == -EINTR || result == ANYCALL_STOPPED;
}

static void check_outcome(enum program program, const struct anycall_run *request)
{
	long outcome = request->context.word[OUTCOME];

	if (program == CALLING)
		CHECK(outcome == gettid() || cut_short(outcome));
	else if (program == COPYING)
		CHECK(!outcome || outcome == -EFAULT || cut_short(outcome));
	else if (request->result)
		CHECK(program == MAPPING &&
		      (request->result == -EFAULT || cut_short(request->result)));
	else
		EQUAL(outcome, request->context.word[TOKEN_VALUE]);
}

static void run_once(long runner, long serial)
{
	enum program program = pick(NR_PROGRAMS);
	struct timespec duration = { 0, pick(100000000) };
	struct anycall_run request = { program, .flags = pick(2) ? ANYCALL_RUN_RESUMABLE : 0 };
	__u64 *word = request.context.word;
	int error;

	word[TOKEN_AT] = (long)own_token;
	word[TOKEN_VALUE] = TOKEN(serial, program);
	word[DURATION] = (long)&duration;
	word[ROUNDS] = 1 + pick(50);
	word[ADDRESS] = program == USING_WINDOW ? 8 * runner : (long)slices + runner * SLICE;
	word[SIZE] = program == CALLING ? FIRST_SPARE_FD + runner :
		     program == MAPPING ? 8 + pick(SLICE - 8) :
					  PAGE + pick(WINDOW_PAGES * PAGE);
	error = try_run(&request);
	*own_token = 0;

	if (request.rounds)
		check_outcome(program, &request);
	count(EVENT_RUN, request.entries);
	count(EVENT_CALL, request.calls);
	/* The device is closed, or its programs are not back yet. */
	if (error == -EBADF || error == -ENOENT)
		nap(50);
	else if (error)
		EQUAL(error, -EINTR);
}

static void on_signal(int number __attribute__((unused)))
{
	count(EVENT_SIGNAL, own_token && *own_token);
}

static void *keep_running(void *argument)
{
	long runner = (long)argument;

	own_token = &self->tokens[runner];
	seed(first_stream + 1 + runner);
	count(EVENT_THREAD, 1);
	for (long serial = 1;; serial++) {
		long result = fastcall0(0);

		CHECK(!result || result == -ENOSYS);
		count(EVENT_FASTCALL, !result);
		run_once(runner, serial);
	}
}

/* No other thread maps memory, so the hole stays free. The new pages are likely the old ones. */
static void replace_pages(char *start, size_t size)
{
	OK(munmap(start, size));
	if (!pick(4))
		nap(10);
	OK(mmap(start, size, PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0));
}

static void use_inherited_session(void)
{
	EQUAL(try_run(&(struct anycall_run){}), -ESTALE);
}

static void toggle_fastcall(void)
{
	static struct fastcall *fastcall;

	if (fastcall) {
		fastcall_close(fastcall);
		fastcall = NULL;
	} else if (!fastcall_unsupported()) {
		EQUAL(fastcall_open("empty", &fastcall), 0);
	}
}

/* An event counts only if one and the same run was in progress before and after it. */
static void sabotage(void)
{
	unsigned int runner = pick(RUNNERS), choice = pick(16);
	long token = self->tokens[runner];
	enum program program = PROGRAM_OF(token);

#define SPANNED (token && self->tokens[runner] == token)
	if (choice < 6) {
		replace_pages(slices + runner * SLICE, SLICE);
		count(EVENT_UNMAP_PINNED, SPANNED && program == MAPPING);
	} else if (choice < 9) {
		replace_pages(window, window_pages * PAGE);
		count(EVENT_UNMAP_WINDOW, SPANNED && program == USING_WINDOW);
	} else if (choice < 12 && window_pages < WINDOW_PAGES) {
		window_pages += 1 + pick(8);
		EQUAL(grow_window(window, window_pages * PAGE), 0);
		count(EVENT_GROW, SPANNED);
	} else if (choice < 14) {
		toggle_fastcall();
	} else if (choice < 15) {
		pid_t child = spawn(use_inherited_session);

		count(EVENT_FORK, SPANNED);
		EQUAL(reap(child), 0);
	} else {
		OK(close(device.fd));
		count(EVENT_CLOSE, SPANNED);
		open_session();
		furnish_session();
	}
#undef SPANNED
}

/* Opens and closes the device, in a race with rmmod, until it may keep it. */
static void await_module(struct anycall_device *held)
{
	for (;; nap(40)) {
		int error = anycall_device_open(held);

		if (!error && !race->draining)
			return;
		CHECK(!error || error == -ENOENT || error == -ENODEV || error == -ENXIO);
		count(EVENT_OPEN_REFUSED, error != 0);
		anycall_device_close(held);
	}
}

void work(struct worker *worker, unsigned int stream)
{
	struct anycall_device held;
	pthread_t thread;
	sigset_t signals;

	self = worker;
	first_stream = stream;
	seed(stream);
	OK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL));
	OK(sigaction(SIGUSR2,
		     &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART }, NULL));
	slices = allocate(RUNNERS * SLICE, MAP_PRIVATE);
	window = reserve_window();

	await_module(&held);
	open_session();
	load_programs();
	anycall_device_close(&held);
	furnish_session();
	for (long runner = 0; runner < RUNNERS; runner++)
		EQUAL(pthread_create(&thread, NULL, keep_running, (void *)runner), 0);

	/* Signals are for the runners. */
	sigfillset(&signals);
	EQUAL(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
	for (self->started = true;; nap(30))
		sabotage();
}
