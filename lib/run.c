// SPDX-License-Identifier: MIT
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "object.h"
#include "stats.h"

_Static_assert(ANYCALL_CONTEXT_MAX == sizeof(struct anycall_context), "the context's size");

static atomic_bool stats_on;
static _Atomic uint64_t total_entries, total_calls;

/* A child reports only what it loads itself. */
static void reset_stats(void)
{
	stats_on = false;
	total_entries = 0;
	total_calls = 0;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, reset_stats);
}

void anycall_start_stats(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!anycall_stats_wanted())
		return;
	pthread_once(&once, watch_forks);
	stats_on = true;
}

__attribute__((destructor)) static void print_stats(void)
{
	if (stats_on)
		anycall_stats_print(ANYCALL_ENGINE_KERNEL, total_entries, total_calls);
}

static int fail_not_loaded(const struct anycall *object)
{
	return anycall_fail(-EINVAL, object->name, "is not loaded: call anycall_load() first");
}

int anycall_map_fd(const struct anycall *object, const char *name)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(object->bpf, name);

	if (object->state != ANYCALL_LOADED)
		return fail_not_loaded(object);
	if (!map)
		return anycall_fail(-ENOENT, object->name,
				    "no map is named \"%.100s\": check the name", name);
	return bpf_map__fd(map);
}

int anycall_share(struct anycall *object, size_t size, void **window)
{
	int error;

	if (object->state != ANYCALL_LOADED)
		return fail_not_loaded(object);
	pthread_mutex_lock(&object->window_lock);
	error = anycall_window_grow(&object->window, object->device.fd, size);
	pthread_mutex_unlock(&object->window_lock);
	if (error)
		return anycall_fail(error, object->name, "%s",
				    anycall_explain(ANYCALL_STEP_WINDOW, error));
	*window = object->window.base;
	return 0;
}

/* libc's ioctl() is variadic and sets errno, which is a measurable part of an entry. */
static inline long run_ioctl(int fd, struct anycall_run *run)
{
	long result = SYS_ioctl;

	asm volatile("syscall"
		     : "+a"(result), "+m"(*run)
		     : "D"(fd), "S"(ANYCALL_IOC_RUN), "d"(run)
		     : "rcx", "r11", "memory");
	return result;
}

__attribute__((cold, noinline)) static int fail_run(const struct anycall *object, int error)
{
	if (object->state != ANYCALL_LOADED)
		return fail_not_loaded(object);
	return anycall_fail(error, object->name, "%s", anycall_explain(ANYCALL_STEP_RUN, error));
}

/* In two halves, which GCC clears with a few stores instead of a slow "rep stos". */
static inline void init_run(struct anycall_run *run, int program)
{
	const size_t half = 64;

	memset(run, 0, half);
	memset((char *)run + half, 0, sizeof(*run) - half);
	run->program = program;
}

/* An object that is not loaded has no descriptor, so the ioctl fails. */
__attribute__((always_inline)) static inline int submit(struct anycall *object,
							struct anycall_run *run, int *result)
{
	int error = run_ioctl(object->device.fd, run);

	if (error)
		return fail_run(object, error);
	object->entries += run->entries;
	object->calls += run->calls;
	if (result)
		*result = run->result;
	return 0;
}

__attribute__((noinline)) static int run_in_full(struct anycall *object, int program, void *context,
						 size_t size, int *result)
{
	struct anycall_run run;
	int error;

	if (size > sizeof(run.context))
		return anycall_fail(-E2BIG, object->name,
				    "a context holds at most %d bytes: keep the rest in the window",
				    ANYCALL_CONTEXT_MAX);
	init_run(&run, program);
	if (size)
		memcpy(&run.context, context, size);
	error = submit(object, &run, result);
	if (size)
		memcpy(context, &run.context, size);
	if (!error && stats_on) {
		total_entries += run.entries;
		total_calls += run.calls;
	}
	return error;
}

int anycall_run(struct anycall *object, int program, void *context, size_t size, int *result)
{
	struct anycall_run run;

	if (size | atomic_load_explicit(&stats_on, memory_order_relaxed))
		return run_in_full(object, program, context, size, result);
	init_run(&run, program);
	return submit(object, &run, result);
}

void anycall_counts(const struct anycall *object, uint64_t *entries, uint64_t *calls)
{
	*entries = object->entries;
	*calls = object->calls;
}
