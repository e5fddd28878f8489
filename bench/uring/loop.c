// SPDX-License-Identifier: MIT
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli.h"
#include "peers.h"
#include "raw_syscall.h"

static struct io_uring ring;
static struct loop_state *state;
static struct bpf_link *attachment;

static bool kernel_has_loop(void)
{
	struct btf *btf = btf__load_vmlinux_btf();
	bool found =
		btf && btf__find_by_name_kind(btf, "bpf_io_uring_submit_sqes", BTF_KIND_FUNC) > 0;

	btf__free(btf);
	return found;
}

/* A struct_ops that libbpf 1.1 has attached would outlive the process. */
static void detach(void)
{
	bpf_link__destroy(attachment);
}

static struct bpf_object *open_object(void)
{
	char self[PATH_MAX], path[2 * PATH_MAX];

	must(realpath("/proc/self/exe", self) ? 0 : -errno, "find this program");
	snprintf(path, sizeof(path), "%s/loop.bpf.o", dirname(self));
	return bpf_object__open(path);
}

struct search *loop_open(void)
{
	struct io_uring_params params;
	struct bpf_object *object;

	if (!kernel_has_loop())
		return NULL;
	ring_open(&ring, &params, true);
	if (params.cq_off.head != CQ_HEAD_AT || params.cq_off.tail != CQ_TAIL_AT ||
	    params.cq_off.cqes != CQES_AT)
		die(1, "this kernel lays out its rings otherwise: update bench/uring/loop.h");
	must(dup2(ring.ring_fd, LOOP_RING_FD) < 0 ? -errno : 0, "move the ring");

	object = open_object();
	must(object ? 0 : -errno, "open the BPF loop");
	bpf_program__set_flags(bpf_object__next_program(object, NULL), BPF_F_SLEEPABLE);
	must(bpf_object__load(object), "load the BPF loop");
	state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED,
		     bpf_object__find_map_fd_by_name(object, ".bss"), 0);
	must(state == MAP_FAILED ? -errno : 0, "map the loop's state");
	state->headers = (uintptr_t)state->search.headers;
	attachment = bpf_map__attach_struct_ops(bpf_object__find_map_by_name(object, "ops"));
	must(attachment ? 0 : -errno, "attach the BPF loop");
	atexit(detach);
	return &state->search;
}

static inline long run(void)
{
	return raw_syscall(SYS_io_uring_enter, ring.enter_ring_fd, 0, 0,
			   IORING_ENTER_REGISTERED_RING);
}

void search_in_loop(void)
{
	state->job = LOOP_START_SEARCH;
	state->to_submit = 0;
	state->next = 0;
	must(run(), "run the loop");
	if (state->in_flight)
		die(1, "io_uring: the BPF loop could not submit its requests");
	ring_clear_slots(&ring, state->search.slots);
}

/* The ring rewinds, so the entries are filled only once. Only a failure has a completion. */
long nops_in_loop(unsigned int count)
{
	if (state->job != LOOP_SUBMIT)
		for (int i = 0; i < RING_ENTRIES; i++)
			ring.sq.sqes[i] = (struct io_uring_sqe){ .opcode = IORING_OP_NOP,
								 .flags = IOSQE_CQE_SKIP_SUCCESS };
	state->job = LOOP_SUBMIT;
	state->to_submit = count;
	must(run(), "run the loop");
	return must(state->submitted, "submit") - io_uring_cq_ready(&ring);
}

long enter_loop(unsigned int count)
{
	state->job = LOOP_RETURN;
	while (count--)
		if (run())
			die(1, "io_uring: cannot enter the BPF loop");
	return 0;
}
