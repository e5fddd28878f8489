// SPDX-License-Identifier: MIT
/*
 * The process's session with the module.
 *
 * The device is opened at start-up, because a program may confine itself later, and read() on
 * the device tells which of our set-up calls its filters allow. The image is loaded only when
 * a function asks for it. The program knows nothing of our descriptor, and may close it.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "load.h"
#include "runtime.h"
#include "window.h"

#define EXIT_NO_ENGINE 125

enum state {
	OFF, /* for good */
	IDLE,
	LOADING,
	READY,
	LOST, /* the descriptor is gone, but runs may still be using its session */
};

const struct anycall_program *anycall_program;
enum anycall_engine anycall_engine;

static int state;
static int descriptor = -1;
static struct anycall_shared_window window;
static bool pinning; /* whoever extends the heap must pin what they add */
static bool confined, filters_changed, counting;
static unsigned long runs;
static uint64_t entries, calls;
static __thread bool loading_here;

#define load(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

static bool change_state(int from, int to)
{
	return __atomic_compare_exchange_n(&state, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

static _Noreturn void fail(const char *reason)
{
	const struct iovec line[] = {
		{ "anycall: ", strlen("anycall: ") },
		{ (char *)reason, strlen(reason) },
		{ "\n", 1 },
	};

	while (writev(STDERR_FILENO, line, 3) < 0 && errno == EINTR)
		;
	_exit(EXIT_NO_ENGINE);
}

static void switch_off(void)
{
	store(state, OFF);
	for (uint64_t i = 0; i < anycall_program->nr_functions; i++)
		relaxed_store(*anycall_program->functions[i].gate, NULL);
}

static void give_up(const char *reason)
{
	if (anycall_engine == ANYCALL_ENGINE_KERNEL)
		fail(reason);
	switch_off();
}

void anycall_session_open_gate(struct anycall_function *function)
{
	if (load(state) != OFF)
		relaxed_store(*function->gate, function->thunk);
}

static int pin(size_t size)
{
	struct anycall_shared_window copy = { window.base, load(window.pinned) };
	int error = anycall_window_grow(&copy, load(descriptor), size);

	/* A racing thread may lower this again, which costs one needless ioctl. */
	if (!error)
		store(window.pinned, copy.pinned);
	return error;
}

/* Also true in a child that was made without fork(), and so without our handler. */
static bool means_session_lost(long error)
{
	return error == -EBADF || error == -ENOTTY || error == -EINVAL || error == -ESTALE;
}

static void forget_session(void)
{
	store(pinning, false);
	store(window.pinned, 0);
	store(descriptor, -1);
}

static void close_session(void)
{
	int denied = confined ? -1 : anycall_denied_calls(descriptor);

	if (denied >= 0 && denied & (ANYCALL_DENIED_FILES | ANYCALL_DENIED_MEMORY))
		confined = true;
	else if (denied >= 0)
		close(descriptor);
	forget_session();
}

/* A run in the old session could not see what the heap added for a new one. */
static void recover(void)
{
	if (load(runs) || !change_state(LOST, LOADING))
		return;
	forget_session();
	change_state(LOADING, IDLE);
}

bool anycall_session_share(size_t size)
{
	int saved = errno, error = 0, now = load(state);

	if (now == LOST) {
		recover();
		now = load(state);
	}
	if (now == OFF || now == LOST)
		return false;
	if (load(pinning))
		error = pin(size);
	if (means_session_lost(error))
		change_state(READY, LOST);
	errno = saved;
	return !error;
}

/* Returns NULL, or why the kernel engine is unavailable. */
static const char *set_up(void)
{
	struct anycall_device device = { .fd = descriptor };
	const char *reason = anycall_check_libc(anycall_program);
	int error = 0;

	if (!reason && !window.base)
		reason = "there is no address space for the shared memory: raise \"ulimit -v\"";
	/* The descriptor may be closed, or name a session that is no longer ours. */
	for (int attempt = 0; !reason && attempt < 2; attempt++) {
		reason = anycall_open_device(&device);
		if (reason)
			break;
		store(descriptor, device.fd);
		store(pinning, true);
		error = pin(anycall_heap_extent());
		if (!means_session_lost(error))
			break;
		forget_session();
		device.fd = -1;
	}
	if (reason || error)
		return reason ?: anycall_explain(ANYCALL_STEP_WINDOW, error);
	anycall_program->fill_addresses(window.base);
	return anycall_load_image(&device, anycall_program->image);
}

static void load_image(void)
{
	const char *reason;

	loading_here = true;
	reason = set_up();
	loading_here = false;
	if (reason) {
		give_up(reason);
		close_session();
	} else {
		change_state(LOADING, READY);
	}
}

bool anycall_session_loaded(void)
{
	return load(state) == READY;
}

bool anycall_session_load(void)
{
	int saved;

	if (anycall_session_loaded())
		return true;
	saved = errno;
	recover();
	if (change_state(IDLE, LOADING))
		load_image();
	while (anycall_engine == ANYCALL_ENGINE_KERNEL && load(state) == LOADING && !loading_here)
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	errno = saved;
	return anycall_session_loaded();
}

/* libc's wrapper would overwrite the errno that the program has set from the kernel. */
static long raw_ioctl(int fd, unsigned long command, void *argument)
{
	long result = SYS_ioctl;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"((long)fd), "S"(command), "d"(argument)
			 : "rcx", "r11", "memory");
	return result;
}

static void check_new_filters(void)
{
	int denied;

	relaxed_store(filters_changed, false);
	denied = anycall_denied_calls(descriptor);
	if (denied >= 0 && denied & ANYCALL_DENIED_IOCTL)
		give_up(anycall_explain(ANYCALL_STEP_OPEN, -ENOSYS));
}

long anycall_session_run(struct anycall_run *request)
{
	long result = -EBADF;

	if (relaxed_load(filters_changed))
		check_new_filters();
	request->window = (uintptr_t)window.base;
	__atomic_add_fetch(&runs, 1, __ATOMIC_SEQ_CST);
	if (anycall_session_loaded())
		result = raw_ioctl(relaxed_load(descriptor), ANYCALL_IOC_RUN, request);
	/* A signal handler may have forked, and the child's count starts from nothing. */
	if ((long)__atomic_sub_fetch(&runs, 1, __ATOMIC_SEQ_CST) < 0)
		store(runs, 0);

	if (counting) {
		__atomic_add_fetch(&entries, request->entries, __ATOMIC_RELAXED);
		__atomic_add_fetch(&calls, request->calls, __ATOMIC_RELAXED);
	}
	if (result < 0 && request->stop == ANYCALL_STOP_NONE) {
		if (result == -EPERM || result == -EACCES || result == -ENOSYS)
			give_up(anycall_explain(ANYCALL_STEP_RUN, (int)result));
		else
			change_state(READY, LOST);
	}
	return result;
}

/* No call is safe under a filter that we have not seen, so auto makes none. */
void anycall_session_confine(void)
{
	if (!anycall_program)
		return;
	confined = true;
	if (anycall_engine == ANYCALL_ENGINE_KERNEL)
		relaxed_store(filters_changed, true);
	else
		switch_off();
}

static void after_fork(void)
{
	int saved = errno;

	close_session();
	runs = entries = calls = 0;
	if (state != OFF)
		state = IDLE;
	/* The child must earn its own load. */
	for (uint64_t i = 0; i < anycall_program->nr_functions; i++) {
		struct anycall_function *function = &anycall_program->functions[i];

		function->balance = 0;
		function->promoted = anycall_engine == ANYCALL_ENGINE_KERNEL;
	}
	errno = saved;
}

static size_t memory_budget(void)
{
	struct rlimit limit;

	return geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) ? SIZE_MAX : limit.rlim_cur;
}

static void start(void)
{
	const bool forced = anycall_engine == ANYCALL_ENGINE_KERNEL;
	struct anycall_device device = { .fd = -1 };

	/* A forced engine reports the reason at the first call. */
	if (anycall_open_device(&device) && !forced)
		return;
	descriptor = device.fd;
	state = IDLE;
	if (anycall_window_reserve(&window) == 0)
		anycall_heap_start(window.base, anycall_program->nr_addresses * sizeof(uint64_t),
				   memory_budget(), anycall_session_share);
	anycall_stacks_start();
	pthread_atfork(NULL, NULL, after_fork);

	for (uint64_t i = 0; i < anycall_program->nr_functions; i++) {
		struct anycall_function *function = &anycall_program->functions[i];

		function->promoted = forced || function->flags & ANYCALL_PROFILED;
		if (forced || function->flags & ANYCALL_MAKES_CALLS)
			anycall_session_open_gate(function);
	}
}

void anycall_runtime_start(const struct anycall_program *program)
{
	int saved = errno, wanted = anycall_engine_wanted();

	if (wanted < 0)
		fail(ANYCALL_ENGINE_INVALID);
	anycall_program = program;
	anycall_engine = wanted;
	counting = anycall_stats_wanted();
	if (wanted != ANYCALL_ENGINE_NATIVE)
		start();
	errno = saved;
}

/* At dlclose(), and also at exit(), when other threads may still be running. */
void anycall_runtime_stop(void)
{
	if (counting)
		anycall_stats_print(entries ? ANYCALL_ENGINE_KERNEL : ANYCALL_ENGINE_NATIVE,
				    entries, calls);
	if (!anycall_is_library())
		return;
	switch_off();
	close_session();
	anycall_stacks_stop();
	if (!confined && __libc_single_threaded && anycall_heap_stop())
		anycall_window_release(&window);
}
