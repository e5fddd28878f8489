// SPDX-License-Identifier: MIT
/* Programs that the verifier accepts, but that are unsafe without RCU or a pinned CPU. */
#include <bpf/bpf.h>

#include "harness.h"

#define REFUSED(error, ...) \
	check_equal(__FILE__, __LINE__, "attach", try_attach(CODE(__VA_ARGS__)), -(error))
#define LOOP JUMP_IF_SPENT(1), JUMP(-2)
#define STACK_WORD(reg) STORE_IMM(BPF_DW, FP, -8, 0), MOV(reg, FP), ADD(reg, -8)

static int create_map(enum bpf_map_type type)
{
	return OK(bpf_map_create(type, NULL, sizeof(int), sizeof(int), 1, NULL));
}

TEST(vet_accepts_arrays_and_clocks)
{
	int map = create_map(BPF_MAP_TYPE_ARRAY), key = 0, value = 0;

	EQUAL(RUN(PROGRAM(HELPER(ktime_get_ns), HELPER(ktime_get_boot_ns), HELPER(get_prandom_u32),
			  SET_MAP(R1, map), STACK_WORD(R2), MOV(R3, R2), SET(R4, BPF_ANY),
			  HELPER(map_update_elem), SET_MAP(R1, map), STACK_WORD(R2),
			  HELPER(map_lookup_elem), UNLESS_NULL, STORE_IMM(BPF_W, R0, 0, 9),
			  RETURN(0)))
		      .result,
	      0);
	OK(bpf_map_lookup_elem(map, &key, &value));
	EQUAL(value, 9);
}

TEST(vet_refuses_unsafe_helpers)
{
	/* These two would make system calls behind the back of seccomp and audit. */
	REFUSED(EACCES, SET(R1, 0), HELPER(sys_close), EXIT);
	REFUSED(EACCES, SET(R1, BPF_MAP_CREATE), STACK_WORD(R2), SET(R3, 8), HELPER(sys_bpf), EXIT);
	REFUSED(EACCES, STACK_WORD(R1), SET(R2, 8), SET(R3, 0), HELPER(probe_read_kernel), EXIT);
	/* In a function, and not only in the main program. */
	REFUSED(EACCES, CALL_LOCAL(1), EXIT, SET(R1, 0), HELPER(sys_close), EXIT);
}

TEST(vet_refuses_per_cpu_data)
{
	/* The verifier inlines this one. */
	REFUSED(EACCES, HELPER(get_smp_processor_id), EXIT);
}

/* Reads the handle's first field, which is a pointer, and then does @more. */
#define READ_HANDLE(more)                                                                  \
	GET(R1, 0), SET(R2, 8), KFUNC(ANYCALL_FN_MAP), UNLESS_NULL, LOAD(R7, R0, 0), more, \
		MOV(R1, R0), KFUNC(ANYCALL_FN_UNMAP), RETURN(0)

/* On 6.12 the first read already probes. Later kernels trust it, and probe for the second. */
TEST(vet_refuses_reads_of_kernel_objects)
{
	int fd = load(CODE(READ_HANDLE(LOAD(R7, R7, 0))));

	if (fd < 0)
		fd = OK(load(CODE(READ_HANDLE(SET(R7, 0)))));
	EQUAL(anycall_device_attach(&device, fd), -EACCES);
}

TEST(vet_refuses_unsafe_maps)
{
	static const enum bpf_map_type types[] = { BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_LRU_HASH,
						   BPF_MAP_TYPE_PERCPU_ARRAY,
						   BPF_MAP_TYPE_PERCPU_HASH };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		int map = create_map(types[i]);

		REFUSED(EACCES, SET_MAP(R1, map), RETURN(0));
	}
}

TEST(vet_refuses_a_larger_context)
{
	const int size = sizeof(struct anycall_context);

	PROGRAM(STORE_IMM(BPF_B, CONTEXT, size - 1, 0), RETURN(0));
	REFUSED(EACCES, STORE_IMM(BPF_B, CONTEXT, size, 0), RETURN(0));
	REFUSED(EACCES, CALL_LOCAL(1), EXIT, LOAD(R0, R1, size), EXIT);
	REFUSED(EACCES, SET(R2, size + 1), SET(R3, 0), KFUNC(ANYCALL_FN_COPY_FROM_USER), EXIT);
}

TEST(vet_refuses_loops_that_multiply_their_budgets)
{
	/* A loop beside a looping function, and a loop around a straight one. */
	PROGRAM(CALL_LOCAL(4), LOOP, RETURN(0), LOOP, RETURN(0));
	PROGRAM(JUMP_IF_SPENT(2), CALL_LOCAL(3), JUMP(-3), RETURN(0), RETURN(0));
	/* A loop around a looping function, directly and through another. */
	REFUSED(ELOOP, JUMP_IF_SPENT(2), CALL_LOCAL(3), JUMP(-3), RETURN(0), LOOP, RETURN(0));
	REFUSED(ELOOP, JUMP_IF_SPENT(2), CALL_LOCAL(3), JUMP(-3), RETURN(0), CALL_LOCAL(1), EXIT,
		LOOP, RETURN(0));
}
