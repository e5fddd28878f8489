// SPDX-License-Identifier: MIT
/*
 * A stack shows who made a call, but not who made it a million times. That is the function
 * in which control can get from the call back to the call.
 *
 * Wrappers have loops as well, which hardly ever go round: they retry after an error, or finish
 * a short transfer. Both are recognised here, so that the wrapper's caller gets the credit.
 */
#include <capstone/capstone.h>
#include <errno.h>
#include <stdlib.h>

#include "flow.h"
#include "util.h"

#define NOWHERE UINT32_MAX
#define MAX_REMAINDER_STEPS 48

struct step {
	uint32_t offset;
	uint32_t target; /* of a jump: first its offset, then its step */
	bool continues; /* control may go on to the next step */
	bool is_jump;
	bool is_indirect;
	bool is_padding;
	bool is_entered; /* control gets here other than through a jump table */
	bool subtracts;
};

struct flow {
	uint64_t start;
	size_t size;
	struct step *steps;
	size_t count;
};

static bool in_group(const cs_insn *insn, int group)
{
	for (int i = 0; i < insn->detail->groups_count; i++) {
		if (insn->detail->groups[i] == group)
			return true;
	}
	return false;
}

/* errno is an int behind a bare pointer. @copy is the register last loaded from such a one. */
static bool may_be_errno(const cs_x86_op *operand, x86_reg copy)
{
	if (operand->type == X86_OP_REG)
		return operand->reg == copy;
	return operand->type == X86_OP_MEM && operand->size == sizeof(errno) &&
	       operand->mem.index == X86_REG_INVALID && !operand->mem.disp;
}

static x86_reg track_errno(const cs_insn *insn, x86_reg copy)
{
	const cs_x86_op *operands = insn->detail->x86.operands;

	if (insn->detail->x86.op_count != 2 || operands[0].type != X86_OP_REG ||
	    insn->id == X86_INS_CMP || insn->id == X86_INS_TEST)
		return copy;
	if (insn->id == X86_INS_MOV && may_be_errno(&operands[1], X86_REG_INVALID))
		return operands[0].reg;
	return operands[0].reg == copy ? X86_REG_INVALID : copy;
}

/* gnulib's safe_read() retries after EINVAL with a smaller size, and tar after EMFILE. */
static bool tests_for_retry(const cs_insn *insn, x86_reg copy)
{
	const cs_x86_op *operands = insn->detail->x86.operands;
	int32_t value = (int32_t)operands[1].imm;

	if (insn->id != X86_INS_CMP || operands[1].type != X86_OP_IMM)
		return false;
	if (value == -EINTR || value == -EAGAIN)
		return true;
	return may_be_errno(&operands[0], copy) &&
	       (value == EINTR || value == EAGAIN || value == EINVAL || value == EMFILE);
}

static void describe(const struct flow *flow, const cs_insn *insn, bool after_test,
		     struct step *step)
{
	const cs_x86_op *operands = insn->detail->x86.operands;
	uint64_t target = operands[0].imm - flow->start;

	step->is_jump = in_group(insn, CS_GRP_JUMP);
	step->is_padding = insn->id == X86_INS_NOP || insn->id == X86_INS_INT3;
	step->subtracts = insn->id == X86_INS_SUB && operands[1].type != X86_OP_IMM;
	step->continues = insn->id != X86_INS_JMP && insn->id != X86_INS_UD2 &&
			  insn->id != X86_INS_HLT && insn->id != X86_INS_INT3 &&
			  !in_group(insn, CS_GRP_RET);
	if (!step->is_jump)
		return;

	step->is_indirect = operands[0].type != X86_OP_IMM;
	if (!step->is_indirect && target < flow->size && !(after_test && insn->id == X86_INS_JE))
		step->target = target;
	if (after_test && insn->id == X86_INS_JNE)
		step->continues = false;
}

static void decode(struct flow *flow, csh handle, const uint8_t *code)
{
	uint64_t address = flow->start;
	cs_insn *insn = cs_malloc(handle);
	x86_reg errno_copy = X86_REG_INVALID;
	bool after_test = false;
	size_t left = flow->size;

	while (insn && left) {
		struct step *step = append(flow->steps, flow->count);

		step->offset = flow->size - left;
		step->target = NOWHERE;
		if (cs_disasm_iter(handle, &code, &left, &address, insn)) {
			describe(flow, insn, after_test, step);
			/* Compilers schedule moves between a comparison and its jump. */
			if (insn->id != X86_INS_MOV)
				after_test = tests_for_retry(insn, errno_copy);
			errno_copy = track_errno(insn, errno_copy);
		} else {
			/* Newer than Capstone. Decoding soon falls back into step. */
			step->continues = true;
			code++, address++, left--;
		}
	}
	if (insn)
		cs_free(insn, 1);
}

static uint32_t step_at(const struct flow *flow, uint32_t offset)
{
	size_t low = 0, high = flow->count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (flow->steps[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static void link_steps(struct flow *flow)
{
	bool reached = true;

	for (size_t i = 0; i < flow->count; i++) {
		struct step *step = &flow->steps[i];

		if (step->target != NOWHERE) {
			step->target = step_at(flow, step->target);
			flow->steps[step->target].is_entered = true;
		}
		step->is_entered |= reached || step->is_padding;
		if (!step->is_padding)
			reached = step->continues;
	}
}

struct flow *flow_new(const uint8_t *code, size_t size, uint64_t start)
{
	struct flow *flow = xcalloc(1, sizeof(*flow));
	csh handle;

	flow->start = start;
	flow->size = size;
	if (code && size <= MAX_FUNCTION_BYTES && !cs_open(CS_ARCH_X86, CS_MODE_64, &handle)) {
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		decode(flow, handle, code);
		cs_close(&handle);
		link_steps(flow);
	}
	return flow;
}

void flow_free(struct flow *flow)
{
	if (flow)
		free(flow->steps);
	free(flow);
}

/*
 * Breadth first, so that the way back to the call is the shortest. A state is a step, doubled,
 * plus 1 once a jump of the function's own has been passed.
 */
struct search {
	const struct flow *flow;
	uint32_t *from; /* the state before, plus one; 0 if not reached */
	uint32_t *queue;
	size_t queued;
	bool tried_tables[2];
};

static void reach(struct search *search, uint32_t from, uint32_t step, bool passed)
{
	uint32_t to = 2 * step + passed;

	if (step < search->flow->count && !search->from[to]) {
		search->from[to] = from + 1;
		search->queue[search->queued++] = to;
	}
}

static void leave(struct search *search, uint32_t state, bool passed)
{
	const struct flow *flow = search->flow;
	const struct step *step = &flow->steps[state / 2];

	if (step->continues)
		reach(search, state, state / 2 + 1, passed);
	reach(search, state, step->target, passed);
	/* The cases of a switch are the code that nothing else leads to. */
	if (step->is_indirect && !search->tried_tables[passed]) {
		search->tried_tables[passed] = true;
		for (uint32_t i = 0; i < flow->count; i++) {
			if (!flow->steps[i].is_entered)
				reach(search, state, i, passed);
		}
	}
}

static bool finishes_remainder(const struct search *search, uint32_t call, flow_zones *zones,
			       void *context)
{
	const struct flow *flow = search->flow;
	uint32_t state = 2 * call + 1;
	bool subtracts = false;
	size_t length = 0;

	do {
		const struct step *step = &flow->steps[state / 2];

		subtracts |=
			step->subtracts && zones(context, flow->start + step->offset) == ZONE_OWN;
		length++;
		state = search->from[state] - 1;
	} while (state != 2 * call);
	return subtracts && length <= MAX_REMAINDER_STEPS;
}

enum loop_kind flow_loop(const struct flow *flow, uint64_t address, flow_zones *zones,
			 void *context)
{
	struct search search = { .flow = flow };
	enum loop_kind kind = LOOP_NONE;
	uint32_t call;

	if (!flow->count || address - flow->start >= flow->size)
		return LOOP_NONE;
	call = step_at(flow, address - flow->start);
	search.from = xcalloc(2 * flow->count, sizeof(*search.from));
	search.queue = xcalloc(2 * flow->count, sizeof(*search.queue));

	reach(&search, 2 * call, call, false);
	for (size_t next = 0; next < search.queued && !search.from[2 * call + 1]; next++) {
		uint32_t state = search.queue[next];
		const struct step *step = &flow->steps[state / 2];
		enum flow_zone zone =
			step->is_jump ? zones(context, flow->start + step->offset) : ZONE_INNER;

		if (zone != ZONE_OUTER)
			leave(&search, state, state % 2 || zone == ZONE_OWN);
	}
	if (search.from[2 * call + 1])
		kind = finishes_remainder(&search, call, zones, context) ? LOOP_REMAINDER :
									   LOOP_REAL;
	free(search.from);
	free(search.queue);
	return kind;
}
