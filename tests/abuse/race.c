// SPDX-License-Identifier: MIT
/* Signals, SIGKILL, CPU hotplug and rmmod, against workers that also attack themselves. */
#include <anycall/fastcall.h>

#include "race.h"

#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

struct race *race;

static bool any_in_a_run(void)
{
	for (int i = 0; i < WORKERS; i++) {
		if (in_a_run(&race->workers[i]))
			return true;
	}
	return false;
}

static void unplug_and_plug(void)
{
	for (seed(1); !race->over; nap(1000)) {
		bool running = any_in_a_run();

		write_file(SECOND_CPU, "0");
		count(EVENT_HOTPLUG, running);
		nap(100);
		write_file(SECOND_CPU, "1");
	}
}

static bool try_reloading(void)
{
	bool running = any_in_a_run();
	int error = unload_module();

	if (error) {
		EQUAL(error, -EWOULDBLOCK);
		count(EVENT_RMMOD_REFUSED, running);
		return false;
	}
	count(EVENT_RMMOD, 1);
	/* The workers' start now races with the module's. */
	race->draining = false;
	nap(50);
	EQUAL(load_module(), 0);
	return true;
}

static void unload_and_load(void)
{
	for (seed(2); !race->over;) {
		for (int tries = 50 + pick(200); tries && !race->over; tries--, nap(50))
			try_reloading();
		race->draining = true;
		AWAIT(race->over || try_reloading());
	}
}

static void start_worker(struct worker *worker)
{
	static unsigned int started;
	unsigned int stream = ++started * (RUNNERS + 1);
	pid_t pid;

	memset(worker, 0, sizeof(*worker));
	pid = OK(fork());
	if (!pid)
		work(worker, stream);
	worker->pid = pid;
}

static void kill_worker(struct worker *worker)
{
	int status;

	OK(kill(worker->pid, SIGKILL));
	OK(waitpid(worker->pid, &status, 0));
	EQUAL(status, SIGKILL);
	count(EVENT_KILL, in_a_run(worker));
}

static void stop_worker(struct worker *worker)
{
	int status;

	OK(kill(worker->pid, SIGSTOP));
	OK(waitpid(worker->pid, &status, WUNTRACED));
	EQUAL(status, W_STOPCODE(SIGSTOP));
	count(EVENT_STOP, in_a_run(worker));
	OK(kill(worker->pid, SIGCONT));
}

static void disturb(struct worker *worker)
{
	if (!pick(race->draining && worker->started ? 4 : 150)) {
		kill_worker(worker);
		start_worker(worker);
	} else if (!pick(10)) {
		stop_worker(worker);
	} else if (worker->started) {
		OK(kill(worker->pid, pick(2) ? SIGUSR1 : SIGUSR2));
	}
}

static bool everything_has_happened(void)
{
	for (int event = 0; event < NR_EVENTS; event++) {
		if (!race->events[event] && !(event == EVENT_FASTCALL && fastcall_unsupported()))
			return false;
	}
	return true;
}

/* The guest's clock need not keep pace with the host's, so the host says when time is up. */
static bool time_is_up(void)
{
	return !access(getenv("TIME_IS_UP") ?: ".", F_OK);
}

TEST(everything_races)
{
	pid_t unplugger, unloader;

	race = allocate(sizeof(*race), MAP_SHARED);
	close(device.fd);
	unplugger = spawn(unplug_and_plug);
	unloader = spawn(unload_and_load);
	for (int i = 0; i < WORKERS; i++)
		start_worker(&race->workers[i]);

	for (seed(0); !everything_has_happened() || !time_is_up();) {
		for (int i = 0; i < 20; i++, nap(20))
			disturb(&race->workers[pick(WORKERS)]);
		/* Neither of the two attackers ends early, unless it has failed. */
		EQUAL(waitpid(unplugger, NULL, WNOHANG), 0);
		EQUAL(waitpid(unloader, NULL, WNOHANG), 0);
	}

	race->over = true;
	for (int i = 0; i < WORKERS; i++)
		kill_worker(&race->workers[i]);
	EQUAL(reap(unplugger), 0);
	EQUAL(reap(unloader), 0);
	await_everything_released();
#define X(name, text) dprintf(STDOUT_FILENO, "%s: %ld\n", text, race->events[EVENT_##name]);
	EVENTS(X)
#undef X
}
