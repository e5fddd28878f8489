// SPDX-License-Identifier: MIT
#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <time.h>

#include "harness.h"

#define CASES_MAX 256
#define DEFAULT_PATIENCE 60

static struct {
	const char *name;
	void (*body)(void);
} cases[CASES_MAX];
static int nr_cases;
static const char *module_path, *module_parameters;

volatile int signals_caught;

void add_case(const char *name, void (*body)(void))
{
	CHECK(nr_cases < CASES_MAX);
	cases[nr_cases].name = name;
	cases[nr_cases++].body = body;
}

void fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fprintf(stderr, "%s:%d: ", file, line);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	_exit(1);
}

long check_call(const char *file, int line, const char *text, long result)
{
	if (result < 0)
		fail(file, line, "%s returned %ld, with errno: %m", text, result);
	return result;
}

void check_equal(const char *file, int line, const char *text, long actual, long expected)
{
	if (actual != expected)
		fail(file, line, "%s is %ld, not %ld", text, actual, expected);
}

long errno_of(long result)
{
	return result == -1 ? -errno : result;
}

static long seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

long deadline_from_now(void)
{
	const char *patience = getenv("PATIENCE");

	return seconds() + (patience ? strtol(patience, NULL, 10) : DEFAULT_PATIENCE);
}

void pause_until(const char *file, int line, const char *text, long deadline)
{
	if (seconds() > deadline)
		fail(file, line, "waited in vain for: %s", text);
	usleep(4000);
}

pid_t spawn(void (*body)(void))
{
	pid_t child = OK(fork());

	if (!child) {
		body();
		_exit(0);
	}
	return child;
}

int reap(pid_t child)
{
	int status;

	AWAIT(OK(waitpid(child, &status, WNOHANG)));
	return status;
}

const char *read_file(const char *path)
{
	static char text[8192];
	int fd = OK(open(path, O_RDONLY));

	text[OK(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	return text;
}

void write_file(const char *path, const char *text)
{
	int fd = OK(open(path, O_WRONLY | O_CREAT, 0644));

	if (write(fd, text, strlen(text)) < 0)
		FAIL("cannot write %s to %s: %m", text, path);
	close(fd);
}

long read_field(const char *path, const char *key)
{
	const char *found = strstr(read_file(path), key);

	CHECK(found);
	return strtol(found + strlen(key), NULL, 10);
}

void await_sleeping(pid_t task)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", task);
	AWAIT(strstr(read_file(path), "State:\tS"));
}

void *allocate(size_t size, int sharing)
{
	return (void *)OK(mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0));
}

void become_nobody(void)
{
	OK(setgroups(0, NULL));
	OK(setgid(NOBODY));
	OK(setuid(NOBODY));
}

void pin(pid_t task, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	OK(sched_setaffinity(task, sizeof(set), &set));
}

static void count_signal(int number __attribute__((unused)))
{
	signals_caught++;
}

void catch_signal(int number, int flags)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	OK(sigaction(number, &action, NULL));
}

int load_module(void)
{
	int fd = OK(open(module_path, O_RDONLY));
	int result = errno_of(syscall(SYS_finit_module, fd, module_parameters, 0));

	close(fd);
	return result;
}

int unload_module(void)
{
	return errno_of(syscall(SYS_delete_module, "anycall", O_NONBLOCK));
}

static int run_case(void (*body)(void))
{
	char directory[] = "/tmp/module-test.XXXXXX";
	int status;

	if (!OK(fork())) {
		CHECK(mkdtemp(directory));
		OK(chdir(directory));
		OK(chmod(".", 0755));
		open_session();
		body();
		_exit(0);
	}
	OK(wait(&status));
	return status;
}

int main(int argc, char **argv)
{
	bool keep = getenv("KEEP_MODULE");
	int i = 0;

	CHECK(argc == 4);
	while (i < nr_cases && strcmp(cases[i].name, argv[3]) != 0)
		i++;
	if (i == nr_cases)
		FAIL("there is no case %s", argv[3]);

	module_path = argv[1];
	module_parameters = argv[2];
	if (!keep || access("/sys/module/anycall", F_OK))
		EQUAL(load_module(), 0);
	printf("loaded\n");
	fflush(stdout);
	EQUAL(run_case(cases[i].body), 0);
	/* Programs hold the module until they are freed, a grace period after their last use. */
	AWAIT(keep ? !read_field("/sys/module/anycall/refcnt", "") : !unload_module());
	return 0;
}
