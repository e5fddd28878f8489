// SPDX-License-Identifier: MIT
/*
 * Programs to profile: workload NAME COUNT. Each is a function of that name, whose line and
 * number of calls the tests know.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

static int zero_fd, null_fd;
static volatile long sink;
static volatile size_t one = 1;

static NOINLINE void direct(long count)
{
	struct stat st;

	for (long i = 0; i < count; i++)
		sink += fstat(zero_fd, &st); /* direct's call */
}

static NOINLINE long read_retrying(void *buffer, size_t size)
{
	long got;

	do
		got = read(zero_fd, buffer, size);
	while (got < 0 && (errno == EINTR || errno == EAGAIN));
	return got;
}

static INLINE int write_fully_inline(const char *buffer, size_t size)
{
	while (size) {
		long put = write(null_fd, buffer, size);

		if (put < 0)
			return -1;
		buffer += put;
		size -= put;
	}
	return 0;
}

static NOINLINE int write_fully(const char *buffer, size_t size)
{
	return write_fully_inline(buffer, size);
}

static NOINLINE void wrapped(long count)
{
	char byte;

	for (long i = 0; i < count; i++) {
		sink += read_retrying(&byte, one);
		sink += write_fully(&byte, one);
	}
}

static INLINE void seek_once(void)
{
	sink += lseek(zero_fd, 0, SEEK_CUR);
}

static INLINE void inlined(long count)
{
	for (long i = 0; i < count; i++) {
		seek_once();
		sink += write_fully_inline("", one);
	}
}

static NOINLINE void inliner(long count)
{
	inlined(count);
	sink++;
}

/* Compares with EINTR's value, but is no retry. */
static NOINLINE void selective(long count)
{
	static volatile int kind = EINTR;

	for (long i = 0; i < count; i++) {
		if (kind == EINTR)
			seek_once();
	}
}

static NOINLINE void recursive(long count)
{
	if (count > 1) {
		recursive(count / 2);
		sink++;
		recursive(count - count / 2);
		sink++;
	} else {
		seek_once();
	}
}

/* Most pages of the buffer are never touched. */
static NOINLINE void read_into_big_frame(void)
{
	char buffer[64 << 10];

	sink += read(zero_fd, buffer, one);
}

static NOINLINE void big_frame(long count)
{
	for (long i = 0; i < count; i++)
		read_into_big_frame();
}

static NOINLINE void ranked(long count)
{
	direct(count / 4);
	big_frame(count);
	sink++;
}

static NOINLINE void identity(long count)
{
	for (long i = 0; i < count; i++)
		sink += getpid();
}

static NOINLINE void raw_identity(long count)
{
	for (long i = 0; i < count; i++)
		sink += syscall(SYS_getpid);
}

static NOINLINE void thread_clock(long count)
{
	struct timespec now;

	for (long i = 0; i < count; i++)
		sink += clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

static NOINLINE void off_list(long count)
{
	for (long i = 0; i < count; i++) {
		seek_once();
		seek_once();
		munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	}
}

static NOINLINE void masked(long count)
{
	struct timespec now = {};
	sigset_t mask = {};

	for (long i = 0; i < count; i++)
		sink += ppoll(NULL, 0, &now, &mask);
}

static NOINLINE void stdio(long count)
{
	FILE *out = fdopen(null_fd, "w");

	if (!out)
		return;
	for (long i = 0; i < count && fputc('x', out) != EOF; i++)
		fflush(out);
	sink += fclose(out);
}

static NOINLINE void spin(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink = sink * 3 + 1;
}

static NOINLINE void compute(long count)
{
	direct(2000);
	spin(count);
	sink++;
}

/* For the benchmark: PACE rounds of work between calls. Prints the loop's CPU time. */
static NOINLINE void paced(long count)
{
	const char *pace = getenv("PACE");
	long rounds = pace ? atol(pace) : 0;
	clock_t start = clock();

	for (long i = 0; i < count; i++) {
		seek_once();
		spin(rounds);
	}
	printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
}

static void *run_thread(void *count)
{
	direct((long)count);
	return NULL;
}

/* Two processes of two threads each. */
static void family(long count)
{
	pid_t child = fork();
	pthread_t thread;

	pthread_create(&thread, NULL, run_thread, (void *)count);
	direct(count);
	pthread_join(thread, NULL);
	if (child)
		waitpid(child, NULL, 0);
}

static void *run_on_cue(void *count)
{
	char cue;

	if (write(STDOUT_FILENO, "r", 1) == 1 && read(STDIN_FILENO, &cue, 1) == 1)
		direct((long)count);
	return NULL;
}

/* A thread in each of two processes says "r", and waits for a byte before it works. */
static void waiting(long count)
{
	pid_t child = fork();
	pthread_t thread;

	pthread_create(&thread, NULL, run_on_cue, (void *)count);
	pthread_join(thread, NULL);
	if (child)
		waitpid(child, NULL, 0);
}

/* Each call has another stack pointer, and so is a new site. */
static NOINLINE void call_below(size_t bytes)
{
	volatile char pad[bytes];

	pad[0] = 0;
	seek_once();
	sink += pad[0];
}

static NOINLINE void scattered(long count)
{
	for (long i = 0; i < count; i++)
		call_below(16 * (1 + i % 100000));
}

/* Overflows the ring while the profiler, which started us, cannot empty it. */
static void flood(long count)
{
	kill(getppid(), SIGSTOP);
	scattered(count);
	kill(getppid(), SIGCONT);
}

/* Every call has a stack of its own, which spells @path in binary. */
static NOINLINE void branch(unsigned long path, int depth)
{
	if (!depth) {
		call_below(16 * (1 + sink++ % 200));
	} else if (path & 1) {
		branch(path >> 1, depth - 1);
		one = 1;
	} else {
		branch(path >> 1, depth - 1);
		sink += 0;
	}
}

static NOINLINE void branching(long count)
{
	for (long i = 0; i < count; i++)
		branch(i * 0x9e3779b97f4a7c15UL, 60);
}

int main(int argc, char **argv)
{
#define WORKLOAD(name) { #name, name }
	static const struct {
		const char *name;
		void (*run)(long count);
	} workloads[] = {
		WORKLOAD(direct),    WORKLOAD(wrapped),	     WORKLOAD(inliner),
		WORKLOAD(recursive), WORKLOAD(big_frame),    WORKLOAD(ranked),
		WORKLOAD(identity),  WORKLOAD(raw_identity), WORKLOAD(thread_clock),
		WORKLOAD(off_list),  WORKLOAD(masked),	     WORKLOAD(stdio),
		WORKLOAD(compute),   WORKLOAD(paced),	     WORKLOAD(family),
		WORKLOAD(waiting),   WORKLOAD(scattered),    WORKLOAD(flood),
		WORKLOAD(branching), WORKLOAD(selective),
	};

	zero_fd = open("/dev/zero", O_RDONLY);
	null_fd = open("/dev/null", O_WRONLY);
	if (zero_fd < 0 || null_fd < 0)
		return 1;
	for (size_t i = 0; argc == 3 && i < sizeof(workloads) / sizeof(workloads[0]); i++) {
		if (!strcmp(argv[1], workloads[i].name)) {
			workloads[i].run(atol(argv[2]));
			return 0;
		}
	}
	return 2;
}
