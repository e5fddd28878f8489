// SPDX-License-Identifier: MIT
/*
 * Enrolment costs as much as several hundred system calls, so a process enrols only once it has
 * shown an appetite, and each failure makes it wait longer before the next attempt. The same
 * request renews a class that has lapsed, and finds a service that has been restarted.
 */
#include <signal.h>
#include <sys/mman.h>

#include "service.h"
#include "state.h"

#define FIRST_ATTEMPT_CALLS 32
#define BACKOFF_BITS 3
#define BACKOFF_MAX 6
#define TIMEOUT_MS 250

/* More than a dying service can still add to the page that is being replaced. */
#define GENERATION_GAP (1U << 16)

/* These cost the rest of the system nothing more, so they come with any request. */
#define FREE_CLASSES (BYPASS_BIT(BYPASS_SELF) | BYPASS_BIT(BYPASS_CREDS) | BYPASS_BIT(BYPASS_GROUP))

struct process process;
union page_frame frame;

static bool is_watched(enum bypass_class class)
{
	return LOAD(frame.page.lapsed[class]) == LOAD(frame.page.renewed[class]);
}

static void set_mode(enum mode mode)
{
	__atomic_store_n(&process.mode, mode, __ATOMIC_SEQ_CST);
	STORE(process.fast, is_serving() && !lineage.logging);
}

/* Threads hold answers from earlier pages, even a parent's. No generation may match those. */
static __u32 fresh_generation(void)
{
	return (LOAD(frame.page.generation) + GENERATION_GAP) | 1;
}

static int fetch_page(void)
{
	struct anycall_exchange exchange = {
		.request = { .op = ANYCALL_SERVICE_ENROL,
			     .wanted = process.wanted,
			     .generation = fresh_generation() },
		.send_fd = -1,
	};
	int error = anycall_service_call(lineage.socket, &exchange, TIMEOUT_MS);
	long address;

	if (error)
		return error;
	if (exchange.received_fd < 0)
		return -EPROTO;
	/* From here on the frame may be read-only, in a child too. */
	lineage.had_service = true;
	address = raw_syscall(SYS_mmap, &frame, sizeof(frame), PROT_READ, MAP_SHARED | MAP_FIXED,
			      exchange.received_fd, 0);
	raw_syscall(SYS_close, exchange.received_fd);
	if (address < 0)
		return address;
	if (!process.identity)
		STORE(process.identity, ++lineage.identities);
	STORE(process.refused, ~exchange.reply.offered);
	set_mode(MODE_SERVICE);
	return 0;
}

static int enrol_unsignalled(void)
{
	int error;

	if (process.mode == MODE_UNDECIDED &&
	    raw_syscall(SYS_madvise, &process, sizeof(process), MADV_WIPEONFORK)) {
		set_mode(MODE_OFF);
		return -ENOSYS;
	}
	error = fetch_page();
	if ((error == -ECONNREFUSED || error == -EOPNOTSUPP || error == -EPROTO) &&
	    !lineage.had_service && sharing_is_watched()) {
		STORE(frame.page.generation, fresh_generation());
		STORE(process.refused, ~BYPASS_BIT(BYPASS_SELF));
		set_mode(MODE_LOCAL);
	}
	return error;
}

/* Signals are held back so that no handler forks, or jumps away, while a socket is open. */
static int enrol(void)
{
	__u64 all = ~0ULL, blocked;
	int error = check_unfiltered();

	if (error == -EPERM)
		set_mode(MODE_OFF);
	if (error)
		return error;
	error = raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	if (error)
		return error;
	/* The mode may have been settled since the caller looked. */
	if (process.mode == MODE_UNDECIDED || process.mode == MODE_SERVICE)
		error = enrol_unsignalled();
	raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
	return error;
}

/* Racing threads may lose each other's counts, which only delays the attempt. */
static void enrol_when_due(enum bypass_class class)
{
	__u32 backoff = LOAD(process.patience[class].backoff);
	__u32 calls = LOAD(process.patience[class].calls) + 1;
	/* Whoever reads the log wants to see the library work, even in a short run. */
	__u32 due = lineage.logging && !backoff ? 1 : FIRST_ATTEMPT_CALLS << backoff * BACKOFF_BITS;
	int error;

	STORE(process.patience[class].calls, calls);
	if (calls < due || __atomic_exchange_n(&process.enrolling, true, __ATOMIC_SEQ_CST))
		return;
	process.wanted |= FREE_CLASSES | BYPASS_BIT(class);
	error = enrol();
	if (!error && is_watched(class))
		backoff = 0;
	else
		backoff += error == -ETIMEDOUT ? 2 : 1;
	STORE(process.patience[class].backoff, backoff < BACKOFF_MAX ? backoff : BACKOFF_MAX);
	STORE(process.patience[class].calls, 0);
	STORE(process.enrolling, false);
}

static bool needs_service(enum bypass_class class)
{
	switch (LOAD(process.mode)) {
	case MODE_UNDECIDED:
		return LOAD(lineage.ready) && !LOAD(lineage.filters);
	case MODE_SERVICE:
		return !is_watched(class) && !(LOAD(process.refused) & BYPASS_BIT(class)) &&
		       (!LOAD(frame.page.sharers) || !is_watched(BYPASS_SELF));
	default:
		return false;
	}
}

__u32 current_generation(enum bypass_class class)
{
	/* Read first: whatever makes a test below fail later also advances the generation. */
	__u32 generation = LOAD(frame.page.generation);

	switch (LOAD(process.mode)) {
	case MODE_LOCAL:
		return class == BYPASS_SELF && !LOAD(process.holds) ? generation : 0;
	case MODE_SERVICE:
		return is_watched(class) && !LOAD(frame.page.sharers) ? generation : 0;
	default:
		return 0;
	}
}

__u32 generation_for(enum bypass_class class)
{
	if (needs_service(class))
		enrol_when_due(class);
	return current_generation(class);
}
