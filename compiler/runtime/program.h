/* SPDX-License-Identifier: MIT */
/*
 * What the code that anycall-ld generates shares with this runtime. Both are linked into the
 * same file at the same time, so nothing here is an ABI.
 *
 * A marked function and its callees exist as two machines, one BPF and one native. They keep
 * their state in the same frames and name the same points in the code, so either can take
 * over where the other stopped.
 */
#ifndef ANYCALL_RUNTIME_PROGRAM_H
#define ANYCALL_RUNTIME_PROGRAM_H

#include <stdint.h>

/* A point is the index of a BPF program, shifted, plus a number within that program. */
#define ANYCALL_POINT_SHIFT 16
#define ANYCALL_DONE 0xffff0000U

#define ANYCALL_FRAME_ALIGN 16
#define ANYCALL_RESULT_MAX 64

/* The arguments follow, then the function's other values, then its local variables. */
struct anycall_frame {
	uint64_t self; /* the frame's address in the process */
	uint64_t limit; /* the end of its stack chunk, where a struct anycall_span lies */
	uint64_t caller;
	uint64_t resume; /* the point at which the caller goes on */
	uint64_t result; /* where the caller wants the result */
	uint64_t fence; /* BPF has no barrier but an atomic operation */
};

/* The free part of a stack chunk. */
struct anycall_span {
	uint64_t start;
	uint64_t limit;
};

/* The words of the BPF programs' context. */
enum anycall_word {
	ANYCALL_WORD_POINT,
	ANYCALL_WORD_FRAME,
	ANYCALL_WORD_THREAD, /* the table of thread-local addresses */
	ANYCALL_WORD_BUDGET, /* how often a loop may repeat before it lets the module look up */
};

/* The context of the native machine. */
struct anycall_machine {
	uint64_t frame;
	int64_t fuel; /* it returns at the first entry point after this has run out */
	int64_t gain; /* what the kernel would have saved, in the units below */
	int64_t result; /* of a system call that the BPF machine made and could not use */
	uint64_t demoted; /* this call's function has gone back to native: see Closure.cpp */
};

/* Runs from @point to a call, a return or the end of the fuel. Returns the next point. */
typedef uint32_t anycall_step(struct anycall_machine *machine, uint32_t point);

/* Rough prices, in the time of one simple instruction. */
enum anycall_price {
	ANYCALL_PRICE_SYSCALL = 300, /* saved by a call inside the kernel */
	ANYCALL_PRICE_ENTRY = 700,
	ANYCALL_PRICE_ROUND = 40,
	ANYCALL_PRICE_ACCESS = 12, /* to memory that may be outside the window */
	ANYCALL_PRICE_LOAD = 1000000,
	ANYCALL_PRICE_LOAD_PER_BYTE = 300,
};

enum anycall_function_flag {
	ANYCALL_MAKES_CALLS = 1,
	ANYCALL_PROFILED = 2, /* known to gain, so it loads at its first call */
};

struct anycall_function {
	void **gate; /* the plain function calls what this points to, unless it is NULL */
	void *thunk;
	uint64_t entry;
	uint64_t frame_size;
	uint64_t arguments_size;
	uint64_t result_size;
	uint64_t flags;
	/* The runtime's. Threads race for them, which only blurs an estimate. */
	int64_t balance;
	uint64_t promoted;
};

struct anycall_program {
	const struct anycall_image *image;
	anycall_step *const *steps; /* by BPF program */
	struct anycall_function *functions;
	uint64_t nr_functions;
	/* Addresses of globals go at the start of the window. */
	void (*fill_addresses)(void *table);
	uint64_t nr_addresses;
	void (*fill_thread_addresses)(void *table);
	uint64_t nr_thread_addresses;
	/* The libc functions that the BPF machine replaces with system calls. */
	void *const *replaced;
	uint64_t nr_replaced;
};

/* Called by generated code. */
void anycall_runtime_start(const struct anycall_program *program);
void anycall_runtime_stop(void);
/* @values holds the arguments as a frame does, and receives the result. */
void anycall_runtime_invoke(struct anycall_function *function, void *values);
/* Makes the span at @limit describe at least @size free bytes. */
void anycall_runtime_grow(struct anycall_machine *machine, uint64_t limit, uint64_t size);

#endif /* ANYCALL_RUNTIME_PROGRAM_H */
