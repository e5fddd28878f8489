// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"
#include "probe.skel.h"

/* After this many transitions' worth of other work, saving one gains under 2%. */
#define BURST_GAP_TRANSITIONS 50
#define TIMING_ROUNDS 16
#define TIMING_CALLS 500
/* The BPF programs number their spaces from 1. */
#define FIRST_FOLLOWED_SPACE (UINT64_C(1) << 63)

struct probe {
	struct probe_bpf *bpf;
	struct ring_buffer *ring;
	struct recording *recording; /* NULL while the probe times itself */
	struct totals baseline;
	uint64_t followed;
	uint32_t sites_collected;
	size_t bytes_drained;
};

/* The quickest round is the one that nothing interrupted. */
static double time_null_call(void)
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < TIMING_ROUNDS; round++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC), took;

		for (int i = 0; i < TIMING_CALLS; i++)
			syscall(SYS_getppid);
		took = clock_ns(CLOCK_MONOTONIC) - start;
		best = MIN(best, took);
	}
	return (double)best / TIMING_CALLS;
}

static int on_record(void *context, void *record, size_t size)
{
	struct probe *probe = context;

	if (probe->recording)
		recording_add(probe->recording, record);
	/* One ring's worth covers all that was there at the start. Producers may never pause. */
	probe->bytes_drained += size;
	return probe->bytes_drained < RING_BYTES ? 0 : -EAGAIN;
}

static void drain(struct probe *probe)
{
	probe->bytes_drained = 0;
	ring_buffer__consume(probe->ring);
}

/* Empties the table of sites. Those that are still in use come back with their next call. */
static void collect_sites(struct probe *probe)
{
	struct site_key *keys = xcalloc(MAX_SITES, sizeof(*keys));
	struct site *sites = xcalloc(MAX_SITES, sizeof(*sites));
	uint32_t count = MAX_SITES;
	uint64_t position;

	probe->sites_collected = probe->bpf->bss->sites_created;
	if (bpf_map_lookup_and_delete_batch(bpf_map__fd(probe->bpf->maps.sites), NULL, &position,
					    keys, sites, &count, NULL) &&
	    errno != ENOENT && errno != ENOSPC)
		count = 0;
	/* The samples that say where these counts belong may still be in the ring. */
	drain(probe);
	for (uint32_t i = 0; probe->recording && i < count; i++)
		recording_add_site(probe->recording, &sites[i]);
	free(keys);
	free(sites);
}

static struct totals read_totals(const struct probe *probe)
{
	int cpus = libbpf_num_possible_cpus();
	struct totals *each = xcalloc(cpus, sizeof(*each));
	const struct totals *base = &probe->baseline;
	struct totals sum = {};
	uint32_t first = 0;

	bpf_map_lookup_elem(bpf_map__fd(probe->bpf->maps.totals), &first, each);
	for (size_t i = 0; i < sizeof(sum) / sizeof(__u64); i++) {
		for (int cpu = 0; cpu < cpus; cpu++)
			((__u64 *)&sum)[i] += ((__u64 *)&each[cpu])[i];
		((__u64 *)&sum)[i] -= ((const __u64 *)base)[i];
	}
	free(each);
	return sum;
}

/* Profiles this process for a moment, so that the probe's cost can be left out of the report. */
static int time_probe(struct probe *probe, struct recording *recording)
{
	int self = pidfd_open(getpid(), 0);
	int error = self < 0 ? -errno : probe_follow(probe, self, false);

	if (!error) {
		double probed_ns = time_null_call();

		recording->probe_ns = MAX(probed_ns - recording->transition_ns, 0);
		error = bpf_map_delete_elem(bpf_map__fd(probe->bpf->maps.tasks), &self);
		collect_sites(probe);
		probe->baseline = read_totals(probe);
		probe->followed = 0;
	}
	if (self >= 0)
		close(self);
	return error;
}

static void forget_space(void *context, uint64_t id)
{
	struct probe *probe = context;

	bpf_map_delete_elem(bpf_map__fd(probe->bpf->maps.announced), &id);
}

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static int load(struct probe *probe, uint64_t burst_gap_ns)
{
	int error;

	probe->bpf = probe_bpf__open();
	if (!probe->bpf)
		return -errno;
	probe->bpf->rodata->burst_gap_ns = burst_gap_ns;
	error = probe_bpf__load(probe->bpf) ?: probe_bpf__attach(probe->bpf);
	if (error)
		return error;
	probe->ring = ring_buffer__new(bpf_map__fd(probe->bpf->maps.ring), on_record, probe, NULL);
	return probe->ring ? 0 : -errno;
}

static bool is_privileged(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, data);
#define HAS(capability) (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability))
	return HAS(CAP_SYS_ADMIN) || (HAS(CAP_BPF) && HAS(CAP_PERFMON));
}

static void explain(int error)
{
	if (!is_privileged())
		complain("tracing needs root, or CAP_BPF and CAP_PERFMON: run it with sudo");
	else if (error == EPERM)
		complain(
			"the kernel refuses BPF tracing even with privilege, as it does in most containers and under lockdown: profile from the host, with -p");
	else if (access("/sys/kernel/btf/vmlinux", R_OK))
		complain(
			"/sys/kernel/btf/vmlinux is missing: use a kernel with CONFIG_DEBUG_INFO_BTF");
	else
		complain(
			"cannot load the BPF probe (%s): it needs Linux 6.7 or later with system call tracepoints; --verbose shows the details",
			strerror(error));
}

static void destroy(struct probe *probe)
{
	ring_buffer__free(probe->ring);
	probe_bpf__destroy(probe->bpf);
	free(probe);
}

struct probe *probe_start(struct recording *recording, bool verbose)
{
	struct probe *probe = xcalloc(1, sizeof(*probe));
	int error;

	/* First, because an attached probe slows every system call. */
	recording->transition_ns = time_null_call();
	recording->burst_gap_ns = (uint64_t)(BURST_GAP_TRANSITIONS * recording->transition_ns);

	libbpf_set_print(verbose ? print_libbpf : NULL);
	error = load(probe, recording->burst_gap_ns) ?: time_probe(probe, recording);
	if (error) {
		explain(-error);
		destroy(probe);
		return NULL;
	}
	probe->recording = recording;
	recording->spaces.forget = forget_space;
	recording->spaces.context = probe;
	return probe;
}

int probe_follow(struct probe *probe, int pidfd, bool from_exec)
{
	static uint64_t next_space = FIRST_FOLLOWED_SPACE;
	struct followed state = { .space = next_space++, .before_exec = from_exec };
	int error = bpf_map_update_elem(bpf_map__fd(probe->bpf->maps.tasks), &pidfd, &state,
					BPF_NOEXIST);

	probe->followed += !error;
	/* It is the child of a process that is followed already. */
	return error == -EEXIST ? 0 : error;
}

int probe_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->bpf->maps.ring);
}

void probe_collect(struct probe *probe)
{
	if (probe->bpf->bss->sites_created - probe->sites_collected > MAX_SITES / 2)
		collect_sites(probe);
	else
		drain(probe);
}

void probe_finish(struct probe *probe)
{
	struct totals *totals = &probe->recording->totals;

	probe_bpf__detach(probe->bpf);
	collect_sites(probe);
	*totals = read_totals(probe);
	totals->processes += probe->followed;
	totals->threads += probe->followed;
	destroy(probe);
}
