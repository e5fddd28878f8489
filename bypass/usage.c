// SPDX-License-Identifier: MIT
/*
 * The bounded calls. A real call gives the thread a lease, which lasts for up to a millisecond,
 * or until the thread leaves its CPU. Under the lease a CPU clock advances with the time stamp
 * counter, and getrusage repeats itself.
 *
 * Whatever is reported is first raised to a floor, and raises that floor. Floors of the whole
 * process are shared by its threads. That alone keeps values from going backwards, across
 * threads and signal handlers, without a lock.
 */
#include <sys/resource.h>
#include <unistd.h>

#include "state.h"
#include "tsc.h"

#define US_PER_SECOND 1000000ULL
#define BOUND_NS 1000000ULL

/*
 * Leases count in ticks of 512 cycles, and end a little early to allow for rounding. They keep to
 * the bound on the slowest counter, and are shorter on any other.
 */
#define TICK_SHIFT 9
#define LEASE_TICKS ((BOUND_NS * TSC_HZ_MIN / NS_PER_SECOND >> TICK_SHIFT) - 2)

/* The kernel's encoding of the clocks that pthread_getcpuclockid() and its kin return. */
#define PROCESS_CLOCK_OF(pid) ((clockid_t)(~(__u32)(pid) << 3 | 2))
#define THREAD_CLOCK_OF(tid) (PROCESS_CLOCK_OF(tid) | 4)

enum subject {
	THREAD_CLOCK,
	PROCESS_CLOCK,
	THREAD_USAGE,
	OWN_USAGE,
	CHILDREN_USAGE,
	SUBJECTS
};

/* Read and written as one vector, so that no signal can tear it. */
union lease {
	struct {
		__u64 offset; /* CPU time minus the counter's time */
		__u32 start;
		__u32 key;
	};
	__u64 whole __attribute__((vector_size(16)));
};

struct thread {
	volatile union lease leases[SUBJECTS];
	__u32 identity; /* of the process that the rest is about */
	__u32 pid, tid;
	__u64 cpu_time;
	__u64 usage[USAGE_FIELDS];
};

static THREAD_LOCAL struct thread self;

static inline int next_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (likely(lineage.next_clock_gettime))
		return lineage.next_clock_gettime(clock, time);
	return libc_result(raw_syscall(SYS_clock_gettime, clock, time));
}

static inline bool knows_self(void)
{
	__u32 identity = LOAD(process.identity);

	return identity && LOAD(self.identity) == identity;
}

static inline __u32 key_of(__u32 generation)
{
	return generation + LOAD(frame.page.switches[self.tid % BYPASS_SWITCH_COUNTERS]);
}

/* The key is compared again, to cover a switch while the time was being read. */
static __always_inline bool holds_lease(enum subject subject, __u64 *cpu_time)
{
	union lease lease = { .whole = self.leases[subject].whole };
	__u64 now;

	if (!knows_self() || lease.key != key_of(LOAD(frame.page.generation)))
		return false;
	now = read_tsc();
	if ((__u32)(now >> TICK_SHIFT) - lease.start >= LEASE_TICKS)
		return false;
	*cpu_time = tsc_to_ns(now) + lease.offset;
	return lease.key == key_of(LOAD(frame.page.generation)) &&
	       LOAD(process.mode) == MODE_SERVICE && !LOAD(lineage.filters);
}

/* Call before the real call whose answer the lease is to cover. Then set its offset. */
static bool prepare_lease(enum subject subject, union lease *lease)
{
	__u32 generation = generation_for(BYPASS_TIME);
	__u32 identity = LOAD(process.identity);

	if (!generation)
		return false;
	if (!knows_self()) {
		self = (struct thread){ .pid = raw_syscall(SYS_getpid),
					.tid = raw_syscall(SYS_gettid) };
		STORE(self.identity, identity);
	}
	if (subject == THREAD_CLOCK || subject == PROCESS_CLOCK)
		calibrate_tsc();
	lease->key = key_of(generation);
	lease->start = read_tsc() >> TICK_SHIFT;
	return true;
}

/*
 * A real call without a lease raises no floor. If leases began during that call, another thread
 * or a handler may hold one that is older than its answer, so the call must be made again.
 */
static inline bool missed_a_lease(bool leased)
{
	return !leased && current_generation(BYPASS_TIME);
}

/* Returns the new floor. */
static inline __u64 raise_floor(__u64 *floor, __u64 value)
{
	__u64 old = LOAD(*floor);

	while (old < value)
		if (__atomic_compare_exchange_n(floor, &old, value, true, __ATOMIC_RELEASE,
						__ATOMIC_ACQUIRE))
			return value;
	return old;
}

/* Only a signal handler can interfere, and against that one instruction needs no lock prefix. */
static inline __u64 raise_own_floor(__u64 value)
{
	__u64 old = LOAD(self.cpu_time);

	while (old < value) {
		bool raised;

		__asm__ volatile("cmpxchgq %3, %1"
				 : "=@ccz"(raised), "+m"(self.cpu_time), "+a"(old)
				 : "r"(value));
		if (raised)
			return value;
	}
	return old;
}

static inline __u64 raise_clock(enum subject subject, __u64 ns)
{
	return subject == THREAD_CLOCK ? raise_own_floor(ns) : raise_floor(&process.cpu_time, ns);
}

static inline int report_time(__u64 ns, struct timespec *time)
{
	*time = (struct timespec){ ns / NS_PER_SECOND, ns % NS_PER_SECOND };
	return 0;
}

static __attribute__((noinline)) int ask_clock(enum subject subject, clockid_t clock,
					       struct timespec *time)
{
	union lease lease = { 0 };
	__u64 real, floor;
	bool leased;

	do {
		leased = prepare_lease(subject, &lease);
		if (next_clock_gettime(clock, time))
			return -1;
	} while (missed_a_lease(leased));
	real = to_ns(time);
	if (leased) {
		lease.offset = real - tsc_to_ns(read_tsc());
		floor = raise_clock(subject, real);
		self.leases[subject].whole = lease.whole;
		return report_time(floor, time);
	}
	/*
	 * An earlier answer may have run ahead, but by less than the bound. A higher floor belongs
	 * to another task, whose memory this one shares.
	 */
	floor = subject == PROCESS_CLOCK || knows_self() ? raise_clock(subject, 0) : 0;
	return floor > real && floor - real < BOUND_NS ? report_time(floor, time) : 0;
}

static __always_inline int read_clock(enum subject subject, clockid_t clock, struct timespec *time)
{
	__u64 cpu_time;

	if (!time)
		return next_clock_gettime(clock, time);
	if (!holds_lease(subject, &cpu_time))
		return ask_clock(subject, clock, time);
	count_bypass(CALL_clock_gettime);
	return report_time(raise_clock(subject, cpu_time), time);
}

/* Java names the calling thread by its id. */
static __attribute__((noinline)) int read_numbered_clock(clockid_t clock, struct timespec *time)
{
	union lease unused;

	if (clock == THREAD_CLOCK_OF(0))
		return read_clock(THREAD_CLOCK, clock, time);
	if (clock == PROCESS_CLOCK_OF(0))
		return read_clock(PROCESS_CLOCK, clock, time);
	if (knows_self() || prepare_lease(THREAD_CLOCK, &unused)) {
		if (clock == THREAD_CLOCK_OF(self.tid))
			return read_clock(THREAD_CLOCK, clock, time);
		if (clock == PROCESS_CLOCK_OF(self.pid))
			return read_clock(PROCESS_CLOCK, clock, time);
	}
	return next_clock_gettime(clock, time);
}

EXPORT int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock == CLOCK_THREAD_CPUTIME_ID)
		return read_clock(THREAD_CLOCK, clock, time);
	if (clock == CLOCK_PROCESS_CPUTIME_ID)
		return read_clock(PROCESS_CLOCK, clock, time);
	if (clock < 0 && (clock & 3) == 2)
		return read_numbered_clock(clock, time);
	return next_clock_gettime(clock, time);
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
	return lineage.bounded ? __wrap_clock_gettime(clock, time) :
				 next_clock_gettime(clock, time);
}

static inline struct timeval to_timeval(__u64 us)
{
	return (struct timeval){ us / US_PER_SECOND, us % US_PER_SECOND };
}

static inline int report_usage(const __u64 *floors, struct rusage *usage)
{
	usage->ru_utime = to_timeval(LOAD(floors[UTIME]));
	usage->ru_stime = to_timeval(LOAD(floors[STIME]));
	usage->ru_maxrss = LOAD(floors[MAXRSS]);
	usage->ru_ixrss = usage->ru_idrss = usage->ru_isrss = 0;
	usage->ru_minflt = LOAD(floors[MINFLT]);
	usage->ru_majflt = LOAD(floors[MAJFLT]);
	usage->ru_nswap = 0;
	usage->ru_inblock = LOAD(floors[INBLOCK]);
	usage->ru_oublock = LOAD(floors[OUBLOCK]);
	usage->ru_msgsnd = usage->ru_msgrcv = usage->ru_nsignals = 0;
	usage->ru_nvcsw = LOAD(floors[NVCSW]);
	usage->ru_nivcsw = LOAD(floors[NIVCSW]);
	return 0;
}

static void raise_usage(__u64 *floors, const struct rusage *usage)
{
	const __u64 fields[USAGE_FIELDS] = {
		[UTIME] = usage->ru_utime.tv_sec * US_PER_SECOND + usage->ru_utime.tv_usec,
		[STIME] = usage->ru_stime.tv_sec * US_PER_SECOND + usage->ru_stime.tv_usec,
		[MAXRSS] = usage->ru_maxrss,
		[MINFLT] = usage->ru_minflt,
		[MAJFLT] = usage->ru_majflt,
		[INBLOCK] = usage->ru_inblock,
		[OUBLOCK] = usage->ru_oublock,
		[NVCSW] = usage->ru_nvcsw,
		[NIVCSW] = usage->ru_nivcsw,
	};

	for (int i = 0; i < USAGE_FIELDS; i++)
		raise_floor(&floors[i], fields[i]);
}

static __attribute__((noinline)) int ask_usage(enum subject subject, __u64 *floors, int who,
					       struct rusage *usage)
{
	union lease lease = { 0 };
	bool leased;
	long error;

	do {
		leased = prepare_lease(subject, &lease);
		error = raw_syscall(SYS_getrusage, who, usage);
	} while (!error && missed_a_lease(leased));

	if (error || !leased)
		return libc_result(error);
	raise_usage(floors, usage);
	self.leases[subject].whole = lease.whole;
	return report_usage(floors, usage);
}

static __always_inline int read_usage(enum subject subject, __u64 *floors, int who,
				      struct rusage *usage)
{
	__u64 unused;

	if (!holds_lease(subject, &unused))
		return ask_usage(subject, floors, who, usage);
	count_bypass(CALL_getrusage);
	return report_usage(floors, usage);
}

EXPORT int __wrap_getrusage(int who, struct rusage *usage)
{
	if (usage && who == RUSAGE_THREAD)
		return read_usage(THREAD_USAGE, self.usage, who, usage);
	if (usage && who == RUSAGE_SELF)
		return read_usage(OWN_USAGE, process.own_usage, who, usage);
	if (usage && who == RUSAGE_CHILDREN)
		return read_usage(CHILDREN_USAGE, process.children_usage, who, usage);
	return libc_result(raw_syscall(SYS_getrusage, who, usage));
}

EXPORT int getrusage(__rusage_who_t who, struct rusage *usage)
{
	if (lineage.bounded)
		return __wrap_getrusage(who, usage);
	return libc_result(raw_syscall(SYS_getrusage, who, usage));
}
