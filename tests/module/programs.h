/* SPDX-License-Identifier: MIT */
/* Programs as raw bytecode, so that tests can say exactly what the kernel is given. */
#ifndef PROGRAMS_H
#define PROGRAMS_H

#include <stdbool.h>

#include "device.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	FP
};

#define INSN(code, dst, src, off, imm) ((struct bpf_insn){ code, dst, src, off, imm })
#define SET(dst, imm) INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, imm)
#define MOV(dst, src) INSN(BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0)
#define ADD(dst, imm) INSN(BPF_ALU64 | BPF_ADD | BPF_K, dst, 0, 0, imm)
#define ADD_REG(dst, src) INSN(BPF_ALU64 | BPF_ADD | BPF_X, dst, src, 0, 0)
#define AND(dst, imm) INSN(BPF_ALU64 | BPF_AND | BPF_K, dst, 0, 0, imm)
#define LOAD(dst, src, off) INSN(BPF_LDX | BPF_MEM | BPF_DW, dst, src, off, 0)
#define STORE(dst, off, src) INSN(BPF_STX | BPF_MEM | BPF_DW, dst, src, off, 0)
#define STORE_IMM(size, dst, off, imm) INSN(BPF_ST | BPF_MEM | (size), dst, 0, off, imm)
#define JUMP_IF(op, dst, imm, off) INSN(BPF_JMP | (op) | BPF_K, dst, 0, off, imm)
#define JUMP(off) INSN(BPF_JMP | BPF_JA, 0, 0, off, 0)
/* may_goto, which libc's kernel headers may be too old to name. */
#define JUMP_IF_SPENT(off) INSN(BPF_JMP | 0xe0, 0, 0, off, 0)
#define HELPER(name) INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##name)
#define KFUNC(fn) INSN(BPF_JMP | BPF_CALL, 0, 0, 0, ANYCALL_FN_BASE + (fn))
#define CALL_LOCAL(off) INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, off)
#define EXIT INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

/* Each of these is two instructions. */
#define WIDE(dst, src, value)                                        \
	INSN(BPF_LD | BPF_IMM | BPF_DW, dst, src, 0, (long)(value)), \
		INSN(0, 0, 0, 0, (long)(value) >> 32)
#define SET64(dst, value) WIDE(dst, 0, value)
#define SET_MAP(dst, fd) WIDE(dst, BPF_PSEUDO_MAP_FD, fd)
#define RETURN(value) SET(R0, value), EXIT
#define GET_WINDOW SET(R1, ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK), KFUNC(ANYCALL_FN_WINDOW)

/* Every program starts by moving its context here. */
#define CONTEXT R6
#define GET(dst, word) LOAD(dst, CONTEXT, 8 * (word))
#define PUT(word, src) STORE(CONTEXT, 8 * (word), src)
#define UNLESS_NULL JUMP_IF(BPF_JNE, R0, 0, 2), RETURN(-1)

#define LIST(type, ...) (type[]){ __VA_ARGS__ }, ARRAY_SIZE(((type[]){ __VA_ARGS__ }))
#define CODE(...) LIST(struct bpf_insn, MOV(CONTEXT, R1), __VA_ARGS__)

#define APPEND(end, ...) ((end) = append(end, LIST(struct bpf_insn, __VA_ARGS__)))
struct bpf_insn *append(struct bpf_insn *end, const struct bpf_insn *insns, size_t count);

struct allowed_call {
	const char *name;
	int nr;
};

extern const struct allowed_call allowed_calls[];
extern const size_t nr_allowed_calls;
bool is_allowed(long nr);

extern struct anycall_device device;
void open_session(void);

/* Returns a descriptor, or a negative errno. */
int load_as(enum bpf_prog_type type, int flags, struct bpf_insn *insns, size_t count);
int load(struct bpf_insn *insns, size_t count);
/* Fails the case unless the verifier rejects the program, with @reason in its log. */
void check_rejected(const char *reason, struct bpf_insn *insns, size_t count);
/* The verifier must accept the program. Returns what the module says. */
int try_attach(struct bpf_insn *insns, size_t count);

#define PROGRAM(...) check_call(__FILE__, __LINE__, "attach", try_attach(CODE(__VA_ARGS__)))

/* Returns 0 or a negative errno. */
int try_run(struct anycall_run *request);
/* The run must succeed. */
struct anycall_run run(int program, int flags, struct anycall_context context);

#define RUN(program, ...) run(program, 0, (struct anycall_context){ { __VA_ARGS__ } })
#define RUN_RESUMABLE(program, ...) \
	run(program, ANYCALL_RUN_RESUMABLE, (struct anycall_context){ { __VA_ARGS__ } })

/* The kfunc's index, and then its arguments. */
struct step {
	long word[7];
};

#define WORDS(a, b, c, d, e, f, g, ...) \
	(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), (long)(g)
#define STEP(...) ((struct step){ { WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0) } })

/* A program that makes up to eight calls, and leaves the result of each in the context. */
int script(const struct step *steps, size_t count);
#define SCRIPT(...) script(LIST(struct step, __VA_ARGS__))

/* A program that calls @fn with words 1 to 6 of the context, and puts the result in word 0. */
int load_caller(int fn);
/* The same, attached once. That takes privilege, so cases that drop it call this first. */
int caller(int fn);

/* Each makes one call from a program: through its own kfunc, or through ANYCALL_FN_SYSCALL. */
long call_by_name(struct step step);
long call_by_number(struct step step);

#define KCALL(...) call_by_name(STEP(__VA_ARGS__))
#define KCALL_BY_NUMBER(...) call_by_number(STEP(__VA_ARGS__))

/* Returns address space for a window, of which the module knows nothing yet. */
char *reserve_window(void);
int grow_window(void *address, long size);

#endif /* PROGRAMS_H */
