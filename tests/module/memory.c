// SPDX-License-Identifier: MIT
/* User memory outside the window: mappings, copies and single words. */
#include <sys/resource.h>

#include "harness.h"

/* The steps of Figure 3 of the AnyCall paper. The handle is in R7, and the memory in R8. */
#define MAP GET(R1, 0), GET(R2, 1), KFUNC(ANYCALL_FN_MAP)
#define MAP_CHECKED MAP, JUMP_IF(BPF_JNE, R0, 0, 2), KFUNC(ANYCALL_FN_MAP_ERROR), EXIT, MOV(R7, R0)
#define UNMAP MOV(R1, R7), KFUNC(ANYCALL_FN_UNMAP)
#define MAPPED(size) MOV(R1, R7), SET(R2, size), KFUNC(ANYCALL_FN_MAPPED), MOV(R8, R0)
#define MAPPED_CHECKED(size) MAPPED(size), JUMP_IF(BPF_JNE, R8, 0, 4), UNMAP, RETURN(TOO_SMALL)
#define WRITE(size) STORE_IMM(size, R8, 0, 4)

#define TOO_SMALL 1

static int write_an_int(void)
{
	return PROGRAM(MAP_CHECKED, MAPPED_CHECKED(4), WRITE(BPF_W), UNMAP, RETURN(0));
}

TEST(figure_3_faults_are_rejected_at_load)
{
	int value = 0;

	EQUAL(RUN(write_an_int(), (long)&value, sizeof(value)).result, 0);
	EQUAL(value, 4);

	check_rejected("NULL", CODE(MAP, MOV(R7, R0), UNMAP, RETURN(0)));
	check_rejected("or_null", CODE(MAP_CHECKED, MAPPED(4), WRITE(BPF_W), UNMAP, RETURN(0)));
	check_rejected("invalid access to memory",
		       CODE(MAP_CHECKED, MAPPED_CHECKED(4), WRITE(BPF_DW), UNMAP, RETURN(0)));
	check_rejected("Unreleased reference",
		       CODE(MAP_CHECKED, MAPPED_CHECKED(4), WRITE(BPF_W), RETURN(0)));
	check_rejected("invalid mem access 'scalar'",
		       CODE(MAP_CHECKED, MAPPED_CHECKED(4), UNMAP, WRITE(BPF_W), RETURN(0)));
	check_rejected("invalid mem access 'scalar'", CODE(GET(R8, 0), WRITE(BPF_W), RETURN(0)));
	check_rejected("not a const", CODE(MAP_CHECKED, MOV(R1, R7), GET(R2, 1),
					   KFUNC(ANYCALL_FN_MAPPED), UNMAP, RETURN(0)));
}

TEST(handles_cannot_be_forged_or_reused)
{
	CHECK(load(CODE(MAP_CHECKED, UNMAP, RETURN(0))) >= 0);
	CHECK(load(CODE(MAP_CHECKED, UNMAP, UNMAP, RETURN(0))) < 0);
	CHECK(load(CODE(MAP_CHECKED, UNMAP, MAPPED(4), RETURN(0))) < 0);
	CHECK(load(CODE(GET(R7, 0), MAPPED(4), RETURN(0))) < 0);
	CHECK(load(CODE(GET_WINDOW, UNLESS_NULL, MOV(R7, R0), MAPPED(4), RETURN(0))) < 0);
	CHECK(load(CODE(MOV(R7, FP), ADD(R7, -64), MAPPED(4), RETURN(0))) < 0);
}

TEST(map_takes_only_writable_memory_of_the_stated_size)
{
	char *pages = allocate(4 * PAGE, MAP_PRIVATE);
	int program = write_an_int(), value;

	OK(mprotect(pages + 2 * PAGE, PAGE, PROT_READ));
	OK(munmap(pages + 3 * PAGE, PAGE));
	memset(pages, 0xff, 2 * PAGE);
	EQUAL(RUN(program, (long)pages + PAGE - 2, 4).result, 0);
	memcpy(&value, pages + PAGE - 2, sizeof(value));
	EQUAL(value, 4);

	EQUAL(RUN(program, (long)pages, 3).result, TOO_SMALL);
	EQUAL(RUN(program, (long)pages, 0).result, -EINVAL);
	EQUAL(RUN(program, (long)pages, ANYCALL_MAP_MAX + 1).result, -EINVAL);
	EQUAL(RUN(program, (long)pages, -1).result, -EINVAL);
	EQUAL(RUN(program, (long)pages + 2 * PAGE, 4).result, -EFAULT);
	EQUAL(RUN(program, (long)pages + 3 * PAGE, 4).result, -EFAULT);
	EQUAL(RUN(program, (long)pages, 3 * PAGE).result, -EFAULT);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 0);
	/* The counters are folded together about once a second. */
	write_file("/proc/sys/vm/stat_refresh", "1");
	EQUAL(read_field("/proc/vmstat", "nr_foll_pin_acquired"),
	      read_field("/proc/vmstat", "nr_foll_pin_released"));
}

TEST(map_counts_against_the_memlock_limit)
{
	char *pages = allocate(3 * PAGE, MAP_PRIVATE);
	int program = write_an_int();

	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 2 * PAGE, 2 * PAGE }));
	become_nobody();
	EQUAL(RUN(program, (long)pages + 1, 2 * PAGE).result, -ENOMEM);
	for (int i = 0; i < 3; i++)
		EQUAL(RUN(program, (long)pages, 2 * PAGE).result, 0);
}

/* Fills the stack with handles, asks for one more, and releases them all. */
TEST(run_holds_a_bounded_number_of_handles)
{
	enum {
		TAKE = 5,
		RELEASE = 2,
		EXTRA = 6,
		N = ANYCALL_HANDLES_MAX
	};
	struct bpf_insn insns[N * (TAKE + RELEASE) + 16] = { MOV(CONTEXT, R1) }, *end = insns + 1;
	long word;

	for (int i = 1; i <= N; i++) {
		int skipped = 1 + (N - i) * TAKE + EXTRA + (N - i + 1) * RELEASE;

		APPEND(end, MAP, JUMP_IF(BPF_JEQ, R0, 0, skipped), STORE(FP, -8 * i, R0));
	}
	APPEND(end, MAP, JUMP_IF(BPF_JEQ, R0, 0, 2), MOV(R1, R0), KFUNC(ANYCALL_FN_UNMAP));
	for (int i = N; i >= 1; i--)
		APPEND(end, LOAD(R1, FP, -8 * i), KFUNC(ANYCALL_FN_UNMAP));
	APPEND(end, KFUNC(ANYCALL_FN_MAP_ERROR), EXIT);
	EQUAL(RUN(OK(try_attach(insns, end - insns)), (long)&word, 8).result, -EMFILE);
}

TEST(copies_move_bytes_or_report_faults)
{
	int program = PROGRAM(MOV(R1, FP), ADD(R1, -16), SET(R2, 11), GET(R3, 0),
			      KFUNC(ANYCALL_FN_COPY_FROM_USER), JUMP_IF(BPF_JNE, R0, 0, 5),
			      GET(R1, 1), MOV(R2, FP), ADD(R2, -16), SET(R3, 11),
			      KFUNC(ANYCALL_FN_COPY_TO_USER), EXIT);
	char *from = allocate(ANYCALL_COPY_MAX, MAP_PRIVATE);
	char *to = allocate(ANYCALL_COPY_MAX + PAGE, MAP_PRIVATE);

	OK(mprotect(to + ANYCALL_COPY_MAX, PAGE, PROT_READ));
	for (size_t i = 0; i < ANYCALL_COPY_MAX; i++)
		from[i] = 1 + i % 101;
	EQUAL(RUN(program, (long)from, (long)to).result, 0);
	CHECK(!memcmp(to, from, 11) && !to[11]);
	EQUAL(RUN(program, 0, (long)to).result, -EFAULT);
	EQUAL(RUN(program, (long)from, (long)to + ANYCALL_COPY_MAX - 5).result, -EFAULT);

	EQUAL(KCALL(ANYCALL_FN_COPY_USER, to, from, 1000), 0);
	CHECK(!memcmp(to, from, 1000) && !to[1000]);
	EQUAL(KCALL(ANYCALL_FN_COPY_USER, to, from, ANYCALL_COPY_MAX), 0);
	CHECK(!memcmp(to, from, ANYCALL_COPY_MAX));
	EQUAL(KCALL(ANYCALL_FN_COPY_USER, to, from, ANYCALL_COPY_MAX + 1), -EINVAL);
	EQUAL(KCALL(ANYCALL_FN_COPY_USER, to + 1, from, ANYCALL_COPY_MAX), -EFAULT);
}

TEST(words_are_loaded_stored_and_swapped)
{
	static const unsigned long constant = 1;

	for (int order = 0; order < 4; order++) {
		unsigned long size = 1 << order, mask = -1UL >> (64 - 8 * size), word = -1;

		EQUAL(KCALL(ANYCALL_FN_LOAD1 + order, &word), mask);
		EQUAL(KCALL(ANYCALL_FN_STORE1 + order, &word, 5), 0);
		EQUAL(word, ~mask | 5);
		EQUAL(KCALL(ANYCALL_FN_SWAP, &word, size, 6, 7), 1);
		EQUAL(KCALL(ANYCALL_FN_SWAP, &word, size, 5, 7), 0);
		EQUAL(word, ~mask | 7);

		EQUAL(KCALL(ANYCALL_FN_LOAD1 + order, NULL), ANYCALL_FAULT);
		EQUAL(KCALL(ANYCALL_FN_STORE1 + order, &constant, 5), -EFAULT);
		EQUAL(KCALL(ANYCALL_FN_SWAP, &constant, size, 1, 2), -EFAULT);
	}
}

TEST(swap_must_be_aligned)
{
	unsigned long words[2] __attribute__((aligned(16))) = {};

	EQUAL(KCALL(ANYCALL_FN_SWAP, (char *)words + 4, 8, 0, 1), -EINVAL);
	EQUAL(KCALL(ANYCALL_FN_SWAP, words, 0, 0, 1), -EINVAL);
	EQUAL(KCALL(ANYCALL_FN_SWAP, words, 3, 0, 1), -EINVAL);
	EQUAL(KCALL(ANYCALL_FN_SWAP, words, 16, 0, 1), -EINVAL);
}
