// SPDX-License-Identifier: MIT
/* Usage: api OBJECT CASE. Tests one behaviour of libanycall on api.bpf.o. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <anycall/abi.h>
#include <anycall/libanycall.h>

#define EXPECT(actual, expected) expect(__LINE__, #actual, (long)(actual), (long)(expected))
#define SAYS(words) EXPECT(strstr(anycall_error(), words) != NULL, 1)

#define THREADS 4
#define RUNS 200

static const char *path;
static struct anycall *object;

static void expect(int line, const char *text, long actual, long expected)
{
	if (actual != expected)
		errx(1, "line %d: %s is %ld, not %ld (%s)", line, text, actual, expected,
		     anycall_error());
}

static int run(const char *name, __u64 words[8])
{
	int result;

	EXPECT(anycall_run(object, anycall_find(object, name), words, words ? 64 : 0, &result), 0);
	return result;
}

static void expect_counts(uint64_t entries, uint64_t calls)
{
	uint64_t counts[2];

	anycall_counts(object, &counts[0], &counts[1]);
	EXPECT(counts[0], entries);
	EXPECT(counts[1], calls);
}

static void test_unloaded(void)
{
	struct anycall *other = object;
	void *window;

	EXPECT(anycall_find(object, "reverse"), 0);
	EXPECT(anycall_find(object, "thread_id"), 2);
	EXPECT(anycall_find(object, "prime"), -ENOENT);
	SAYS("no program is named \"prime\"");
	EXPECT(anycall_run(object, 0, NULL, 0, NULL), -EINVAL);
	EXPECT(anycall_share(object, 1, &window), -EINVAL);
	EXPECT(anycall_map_fd(object, "table"), -EINVAL);
	SAYS("call anycall_load() first");
	EXPECT(*anycall_verifier_log(object), '\0');
	EXPECT(anycall_open("/nonexistent", &other), -ENOENT);
	EXPECT(other, NULL);
	EXPECT(anycall_open_memory(NULL, 0, &other), -ENOEXEC);
	EXPECT(anycall_open_memory("", 1UL << 30, &other), -EFBIG);
	anycall_close(other);
}

static void test_context(void)
{
	__u64 words[9] = { 1, 2, 3, 4, 5, 6, 7, 8, 9 };

	EXPECT(run("reverse", words), -42);
	for (int i = 0; i < 8; i++)
		EXPECT(words[i], 8 - i);
	/* A short context is padded with zeros, and nothing is written beyond it. */
	EXPECT(anycall_run(object, 0, words, sizeof(words[0]), NULL), 0);
	EXPECT(words[0], 0);
	EXPECT(words[7], 1);
	EXPECT(anycall_run(object, 0, words, sizeof(words), NULL), -E2BIG);
	EXPECT(anycall_run(object, 99, NULL, 0, NULL), -ENOENT);
	EXPECT(anycall_run(object, -ENOENT, NULL, 0, NULL), -ENOENT);
	EXPECT(anycall_load(object), -EALREADY);
	expect_counts(2, 0);
}

static void test_rounds(void)
{
	__u64 words[8] = {};

	EXPECT(run("spin", words), 0);
	EXPECT(words[0], 3);
	EXPECT(words[1] > 1000, 1);
	expect_counts(1, 0);
}

static void test_globals(void)
{
	__u64 words[8] = { 3 }, value;
	__u32 key = 1;

	EXPECT(run("globals", words), 35);
	EXPECT(run("globals", words), 70);
	EXPECT(bpf_map_lookup_elem(anycall_map_fd(object, "table"), &key, &value), 0);
	EXPECT(value, 105);
	key = 0;
	EXPECT(bpf_map_lookup_elem(anycall_map_fd(object, ".bss"), &key, &value), 0);
	EXPECT(value, 70);
	EXPECT(anycall_map_fd(object, "chair"), -ENOENT);
}

static void test_six_arguments(void)
{
	__u64 words[8] = { memfd_create("from", 0), memfd_create("to", 0), 3, 0 };
	char copy[8] = "";

	EXPECT(pwrite(words[0], "abcdefgh", 8, 0), 8);
	EXPECT(run("six_arguments", words), -ENOSYS);
	EXPECT(pread(words[1], copy, sizeof(copy), 0), 6);
	EXPECT(strcmp(copy, "abcdef"), 0);
	words[3] = 1;
	run("six_arguments", words);
	EXPECT(words[4], -EINVAL);
	EXPECT(words[5], -EINVAL);
	expect_counts(2, 4);
}

static void test_window(void)
{
	__u64 words[8] = {}, *window;
	void *first, *second;

	EXPECT(run("in_window", words), -ENOMEM);
	EXPECT(anycall_share(object, 1, &first), 0);
	window = first;
	window[1] = 41;
	EXPECT(anycall_share(object, 1 << 20, &second), 0);
	EXPECT(second, first);
	EXPECT(anycall_share(object, ANYCALL_WINDOW_SIZE + 1, &second), -E2BIG);
	for (size_t i = 1; i < (1 << 20) / sizeof(*window); i *= 19) {
		words[0] = (uintptr_t)&window[i];
		EXPECT(run("in_window", words), 0);
		EXPECT(words[1], &window[i]);
		EXPECT(window[i], i == 1 ? 42 : 1);
	}
}

static void test_user_memory(void)
{
	__u64 value = 100, words[8] = { (uintptr_t)&value };

	EXPECT(run("outside", words), 0);
	EXPECT(value, 111);
	words[0] = 8;
	EXPECT(run("outside", words), -EFAULT);
	EXPECT(words[1], -EFAULT);
	EXPECT(words[2], -EFAULT);
}

static void *load_and_run(void *unused)
{
	struct anycall *own;

	EXPECT(anycall_open(path, &own) ?: anycall_load(own), 0);
	for (int i = 0; i < RUNS; i++)
		EXPECT(run("thread_id", NULL), gettid());
	anycall_close(own);
	EXPECT(*anycall_error(), '\0');
	return unused;
}

static void test_threads(void)
{
	pthread_t threads[THREADS];

	EXPECT(anycall_find(object, "absent"), -ENOENT);
	for (int i = 0; i < THREADS; i++)
		EXPECT(pthread_create(&threads[i], NULL, load_and_run, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	expect_counts(THREADS * RUNS, THREADS * RUNS);
}

static void test_fork(void)
{
	int status;

	EXPECT(run("thread_id", NULL), gettid());
	if (!fork()) {
		EXPECT(anycall_run(object, 0, NULL, 0, NULL), -ESTALE);
		SAYS("load the program again after fork()");
		anycall_close(object);
		EXPECT(anycall_open(path, &object) ?: anycall_load(object), 0);
		EXPECT(run("thread_id", NULL), gettid());
		exit(0);
	}
	wait(&status);
	EXPECT(status, 0);
	EXPECT(run("thread_id", NULL), gettid());
}

static int count_fds(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	if (!directory)
		err(1, "/proc/self/fd");
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void test_close(void)
{
	int before = count_fds();
	struct anycall *other;
	unsigned char resident;
	void *window = NULL;

	EXPECT(anycall_open(path, &other) ?: anycall_load(other), 0);
	EXPECT(anycall_share(other, 1, &window), 0);
	anycall_close(other);
	EXPECT(count_fds(), before);
	EXPECT(mincore(window, 1, &resident) ? errno : 0, ENOMEM);
}

static int stay_quiet(enum libbpf_print_level level __attribute__((unused)),
		      const char *format __attribute__((unused)),
		      va_list arguments __attribute__((unused)))
{
	return 0;
}

/* The process's own use of libbpf is as it would be without us. */
static void test_libbpf(void)
{
	struct bpf_object *foreign;
	struct bpf_program *program;
	struct anycall *other;

	libbpf_set_print(stay_quiet);
	EXPECT(anycall_open(path, &other) ?: anycall_load(other), 0);
	anycall_close(other);
	EXPECT(libbpf_set_print(stay_quiet), stay_quiet);

	foreign = bpf_object__open(path);
	bpf_object__for_each_program(program, foreign)
		bpf_program__set_autoload(program,
					  strcmp(bpf_program__name(program), "reverse") == 0);
	EXPECT(bpf_object__load(foreign), 0);
	bpf_object__close(foreign);
}

static const struct {
	const char *name;
	void (*test)(void);
} cases[] = {
	{ "unloaded", test_unloaded },
	{ "context", test_context },
	{ "rounds", test_rounds },
	{ "globals", test_globals },
	{ "six_arguments", test_six_arguments },
	{ "window", test_window },
	{ "user_memory", test_user_memory },
	{ "threads", test_threads },
	{ "fork", test_fork },
	{ "close", test_close },
	{ "libbpf", test_libbpf },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[2], cases[i].name) != 0)
			continue;
		path = argv[1];
		EXPECT(anycall_open(path, &object), 0);
		if (cases[i].test != test_unloaded)
			EXPECT(anycall_load(object), 0);
		cases[i].test();
		anycall_close(object);
		return 0;
	}
	errx(2, "usage: api OBJECT CASE");
}
