// SPDX-License-Identifier: MIT
/* The probes of ./run. Each mode prints lines of "name value...". */
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../lib/raw_syscall.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BATCHES 101
#define STARTS 4000
#define ERROR_SAMPLES 200000
#define TRAP_FLAG 0x100

static double read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	raw_syscall(SYS_clock_gettime, clock, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double quantile(double *values, size_t count, double fraction)
{
	qsort(values, count, sizeof(*values), compare);
	return values[(size_t)((count - 1) * fraction)];
}

/* A batch lasts for some milliseconds, so it includes its share of renewed leases. */
#define TIME_BATCH(count, call)                                          \
	({                                                               \
		double start = read_clock(CLOCK_THREAD_CPUTIME_ID);      \
		for (int round = 0; round < (count); round++)            \
			call;                                            \
		(read_clock(CLOCK_THREAD_CPUTIME_ID) - start) / (count); \
	})

#define COMPARE_CALL(name, call, ...)                                         \
	do {                                                                  \
		double ours[BATCHES], real[BATCHES];                          \
		for (int i = 0; i < BATCHES; i++) {                           \
			ours[i] = TIME_BATCH(200000, call);                   \
			real[i] = TIME_BATCH(5000, raw_syscall(__VA_ARGS__)); \
		}                                                             \
		printf("%s %g %g\n", name, quantile(ours, BATCHES, 0.5),      \
		       quantile(real, BATCHES, 0.5));                         \
	} while (0)

static void measure_calls(void)
{
	struct timespec time;
	struct rusage usage;

	COMPARE_CALL("getpid", getpid(), SYS_getpid);
	COMPARE_CALL("getppid", getppid(), SYS_getppid);
	COMPARE_CALL("CLOCK_THREAD_CPUTIME_ID", clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time),
		     SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
	COMPARE_CALL("CLOCK_PROCESS_CPUTIME_ID", clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time),
		     SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
	COMPARE_CALL("RUSAGE_THREAD", getrusage(RUSAGE_THREAD, &usage), SYS_getrusage,
		     RUSAGE_THREAD, &usage);
	COMPARE_CALL("RUSAGE_SELF", getrusage(RUSAGE_SELF, &usage), SYS_getrusage, RUSAGE_SELF,
		     &usage);
}

static volatile sig_atomic_t steps;

static void count_step(int signal)
{
	(void)signal;
	steps++;
}

#define STEPS_OF(call)                                                                            \
	({                                                                                        \
		steps = 0;                                                                        \
		__asm__ volatile("pushf; orq %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory");   \
		call;                                                                             \
		__asm__ volatile("pushf; andq %0, (%%rsp); popf" : : "i"(~TRAP_FLAG) : "memory"); \
		steps;                                                                            \
	})

/* By single-stepping, from the caller's call instruction to the return, the PLT included. */
static void count_instructions(void)
{
	int empty;

	for (int i = 0; i < 1000000; i++)
		getpid();
	signal(SIGTRAP, count_step);
	empty = STEPS_OF((void)0);
	printf("instructions %d\n", STEPS_OF(getpid()) - empty);
}

/* How long the call that enrols takes, in children of one process. */
static void measure_enrolment(void)
{
	double *took = mmap(NULL, BATCHES * sizeof(*took), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < BATCHES; i++) {
		if (!fork()) {
			double start = read_clock(CLOCK_MONOTONIC);

			for (int call = 0; call < 33; call++)
				getpid();
			took[i] = read_clock(CLOCK_MONOTONIC) - start;
			_exit(0);
		}
		wait(NULL);
	}
	printf("enrolment %g\n", quantile(took, BATCHES, 0.5));
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

/* Starts /bin/true under each of two settings of LD_PRELOAD, in turn. */
static void measure_start(char **preloads)
{
	static double took[3][STARTS];
	char *argv[] = { "/bin/true", NULL };

	stay_on_this_cpu();
	for (int i = 0; i < STARTS; i++) {
		for (int turn = 0; turn < 3; turn++) {
			int which = (i + turn) % 3;
			double start;
			pid_t child;

			setenv("LD_PRELOAD", which ? preloads[which - 1] : "", 1);
			start = read_clock(CLOCK_MONOTONIC);
			if (posix_spawn(&child, argv[0], NULL, NULL, argv, environ))
				exit(1);
			wait(NULL);
			took[which][i] = read_clock(CLOCK_MONOTONIC) - start;
		}
	}
	printf("start %g %g %g\n", quantile(took[0], STARTS, 0.5), quantile(took[1], STARTS, 0.5),
	       quantile(took[2], STARTS, 0.5));
}

static int ping[2], pong[2];

static void null_call(void)
{
	raw_syscall(SYS_getppid);
}

static void round_trip(void)
{
	char byte;

	if (write(ping[1], "", 1) != 1 || read(pong[0], &byte, 1) != 1)
		exit(1);
}

static void fork_and_wait(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

static void time_action(const char *name, void (*action)(void), int count)
{
	double took[BATCHES];

	for (int i = 0; i < BATCHES; i++) {
		double start = read_clock(CLOCK_MONOTONIC);

		for (int round = 0; round < count; round++)
			action();
		took[i] = (read_clock(CLOCK_MONOTONIC) - start) / count;
	}
	printf("%s %g\n", name, quantile(took, BATCHES, 0.1));
}

/* What a process that knows nothing of the bypass pays for the hooks. */
static void measure_bystander(void)
{
	char byte;

	stay_on_this_cpu();
	if (pipe(ping) || pipe(pong))
		exit(1);
	if (!fork()) {
		close(ping[1]);
		while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
			;
		_exit(0);
	}
	time_action("syscall", null_call, 1000);
	time_action("switch", round_trip, 100);
	time_action("fork", fork_and_wait, 5);
}

static const char *const fields[] = { "thread_clock", "process_clock", "ru_utime",  "ru_stime",
				      "ru_maxrss",    "ru_minflt",     "ru_majflt", "ru_inblock",
				      "ru_oublock",   "ru_nvcsw",      "ru_nivcsw" };

static void sample(double *values, int (*read_time)(clockid_t, struct timespec *),
		   int (*read_usage)(__rusage_who_t, struct rusage *))
{
	struct timespec thread = { 0 }, process = { 0 };
	struct rusage usage = { 0 };

	read_time(CLOCK_THREAD_CPUTIME_ID, &thread);
	read_time(CLOCK_PROCESS_CPUTIME_ID, &process);
	read_usage(RUSAGE_THREAD, &usage);
	memcpy(values,
	       (double[]){ thread.tv_sec * 1e6 + thread.tv_nsec / 1e3,
			   process.tv_sec * 1e6 + process.tv_nsec / 1e3,
			   usage.ru_utime.tv_sec * 1e6 + usage.ru_utime.tv_usec,
			   usage.ru_stime.tv_sec * 1e6 + usage.ru_stime.tv_usec, usage.ru_maxrss,
			   usage.ru_minflt, usage.ru_majflt, usage.ru_inblock, usage.ru_oublock,
			   usage.ru_nvcsw, usage.ru_nivcsw },
	       ARRAY_SIZE(fields) * sizeof(*values));
}

static int real_time(clockid_t clock, struct timespec *time)
{
	return raw_syscall(SYS_clock_gettime, clock, time);
}

static int real_usage(__rusage_who_t who, struct rusage *usage)
{
	return raw_syscall(SYS_getrusage, who, usage);
}

/* The distance from the range between two real calls, in a thread that faults, writes and naps. */
static void measure_errors(void)
{
	static double errors[ARRAY_SIZE(fields)][ERROR_SAMPLES];
	double low[ARRAY_SIZE(fields)], ours[ARRAY_SIZE(fields)], high[ARRAY_SIZE(fields)];
	FILE *file = tmpfile();

	for (int i = -1000; i < ERROR_SAMPLES; i++) {
		if (i % 1000 == 0)
			usleep(100);
		if (i % 100 == 0 && (!file || write(fileno(file), errors, 4096) < 0))
			exit(1);
		sample(low, real_time, real_usage);
		sample(ours, clock_gettime, getrusage);
		sample(high, real_time, real_usage);
		for (size_t f = 0; i >= 0 && f < ARRAY_SIZE(fields); f++)
			errors[f][i] = ours[f] < low[f]	 ? low[f] - ours[f] :
				       ours[f] > high[f] ? ours[f] - high[f] :
							   0;
	}
	fclose(file);
	for (size_t f = 0; f < ARRAY_SIZE(fields); f++)
		printf("%s %g %g\n", fields[f], quantile(errors[f], ERROR_SAMPLES, 0.99),
		       quantile(errors[f], ERROR_SAMPLES, 1));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "calls", measure_calls },	    { "instructions", count_instructions },
		{ "enrolment", measure_enrolment }, { "bystander", measure_bystander },
		{ "errors", measure_errors },
	};

	if (argc == 4 && strcmp(argv[1], "start") == 0) {
		measure_start(argv + 2);
		return 0;
	}
	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
