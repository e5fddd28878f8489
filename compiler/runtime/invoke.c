// SPDX-License-Identifier: MIT
/*
 * Runs one call of a marked function.
 *
 * With the engine on auto, a function starts on the native machine, which adds up what the
 * kernel would have saved. Once that would have paid for a load, the function moves to the
 * kernel, in mid-call if need be. One that keeps losing has its gate closed, and is from then
 * on a plain function.
 */
#include <string.h>

#include <anycall/image.h>

#include "runtime.h"

/* Entry points passed between two looks at the balance. */
#define FUEL 256
/* Repeats of a tight loop between two looks for signals: some tens of microseconds. */
#define LOOP_BUDGET 4096
/* The loss at which a function goes native, and the most that it can save up. */
#define PATIENCE (256L * ANYCALL_PRICE_ENTRY)
/* What a function must gain to move, once the image is loaded. */
#define PROOF (16L * ANYCALL_PRICE_ENTRY)

struct call {
	struct anycall_machine machine; /* first, for anycall_runtime_grow() */
	struct anycall_function *function;
	struct anycall_stack *stack;
};

static int64_t price_of_moving(void)
{
	if (anycall_session_loaded())
		return PROOF;
	return ANYCALL_PRICE_LOAD +
	       (int64_t)anycall_program->image->size * ANYCALL_PRICE_LOAD_PER_BYTE;
}

static void settle(struct anycall_function *function, int64_t gain)
{
	int64_t balance = relaxed_load(function->balance) + gain;

	if (balance <= -PATIENCE) {
		balance = -PATIENCE;
		relaxed_store(function->promoted, false);
		relaxed_store(*function->gate, NULL);
	} else if (relaxed_load(function->promoted)) {
		balance = balance < PATIENCE ? balance : PATIENCE;
	} else if (balance >= price_of_moving()) {
		relaxed_store(function->promoted, true);
		anycall_session_open_gate(function);
	}
	relaxed_store(function->balance, balance);
}

/* Returns the point at which the native machine must go on. */
static uint32_t run_in_kernel(struct call *call, uint32_t point)
{
	struct anycall_run request = {
		.program = point >> ANYCALL_POINT_SHIFT,
		.flags = ANYCALL_RUN_RESUMABLE,
		.context.word = {
			[ANYCALL_WORD_POINT] = point,
			[ANYCALL_WORD_FRAME] = call->machine.frame,
			[ANYCALL_WORD_THREAD] = (uintptr_t)call->stack->thread_addresses,
			[ANYCALL_WORD_BUDGET] = LOOP_BUDGET,
		},
	};
	long result = anycall_session_run(&request);

	if (anycall_engine == ANYCALL_ENGINE_AUTO)
		settle(call->function, (int64_t)(request.calls * ANYCALL_PRICE_SYSCALL -
						 request.entries * ANYCALL_PRICE_ENTRY -
						 request.rounds * ANYCALL_PRICE_ROUND));

	call->machine.frame = request.context.word[ANYCALL_WORD_FRAME];
	point = request.context.word[ANYCALL_WORD_POINT];
	/* The point after a system call's takes its result from the machine. */
	if (request.stop == ANYCALL_STOP_COMPLETED || request.stop == ANYCALL_STOP_INTERRUPTED) {
		call->machine.result =
			request.stop == ANYCALL_STOP_COMPLETED ? request.stop_result : result;
		point++;
	}
	return point;
}

static uint32_t run_natively(struct call *call, uint32_t point, int64_t fuel)
{
	anycall_step *const *steps = anycall_program->steps;

	call->machine.fuel = fuel;
	call->machine.demoted = !relaxed_load(*call->function->gate);
	do
		point = steps[point >> ANYCALL_POINT_SHIFT](&call->machine, point);
	while (point != ANYCALL_DONE && --call->machine.fuel >= 0);
	return point;
}

static void run(struct call *call)
{
	struct anycall_function *function = call->function;
	int64_t entry_price = ANYCALL_PRICE_ENTRY;
	uint32_t point = function->entry;

	while (point != ANYCALL_DONE) {
		if (relaxed_load(function->promoted) && !call->stack->outside &&
		    anycall_session_load()) {
			point = run_in_kernel(call, point);
			if (point != ANYCALL_DONE)
				point = run_natively(call, point, 0);
		} else {
			call->machine.gain = -entry_price;
			point = run_natively(call, point, FUEL);
			if (anycall_engine == ANYCALL_ENGINE_AUTO)
				settle(function, call->machine.gain);
		}
		entry_price = 0;
	}
}

void anycall_runtime_invoke(struct anycall_function *function, void *values)
{
	struct call call = { .function = function };
	struct anycall_stack *stack = anycall_stack_claim(&call);
	struct anycall_span *span = &stack->root.next;
	struct anycall_frame *frame;

	if (span->limit - span->start < function->frame_size)
		anycall_stack_grow(stack, &stack->root, function->frame_size);
	frame = (struct anycall_frame *)span->start;
	*frame = (struct anycall_frame){
		.self = span->start,
		.limit = span->limit,
		.resume = ANYCALL_DONE,
		.result = (uintptr_t)stack->result,
	};
	memcpy(frame + 1, values, function->arguments_size);

	call.stack = stack;
	call.machine.frame = span->start;
	run(&call);

	memcpy(values, stack->result, function->result_size);
	anycall_stack_release(stack);
}

void anycall_runtime_grow(struct anycall_machine *machine, uint64_t limit, uint64_t size)
{
	anycall_stack_grow(((struct call *)machine)->stack, (struct anycall_chunk *)limit, size);
}
