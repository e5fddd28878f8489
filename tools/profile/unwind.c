// SPDX-License-Identifier: MIT
/*
 * libdw interprets .eh_frame or .debug_frame, once per call instruction, and the result is kept
 * as a rule that takes a few additions to apply. libdwfl's own unwinder would need a session,
 * with its own open files, for each of the thousands of processes that a build or a script starts.
 */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "unwind.h"

enum {
	DWARF_BP = 6,
	DWARF_SP = 7,
	DWARF_IP = 16
};

/* The guess for code without unwind tables, such as Go's or a JIT compiler's. */
static const struct unwind_rule frame_pointer_rule = { RULE_FROM_BP, 16, -8, -16 };

/* Returns where a register is saved, or 0 if it is not at a fixed place in the frame. */
static int32_t saved_at(Dwarf_Frame *frame, int reg)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, reg, storage, &ops, &count) || count != 2 ||
	    ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return 0;
	return (int32_t)ops[1].number;
}

static struct unwind_rule rule_from(Dwarf_Frame *frame)
{
	struct unwind_rule rule = { .kind = RULE_UNKNOWN };
	bool is_signal;
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_frame_info(frame, NULL, NULL, &is_signal) < 0 || is_signal ||
	    dwarf_frame_cfa(frame, &cfa, &count) || !count)
		return rule;
	/* A function that realigns its stack has an expression, and a frame pointer too. */
	if (count > 1 || cfa->atom != DW_OP_bregx)
		return frame_pointer_rule;

	rule.sp_offset = (int32_t)cfa->number2;
	rule.ip_offset = saved_at(frame, DWARF_IP);
	rule.bp_offset = saved_at(frame, DWARF_BP);
	if (!rule.ip_offset)
		rule.kind = RULE_OUTERMOST;
	else if (cfa->number == DWARF_SP)
		rule.kind = RULE_FROM_SP;
	else if (cfa->number == DWARF_BP)
		rule.kind = RULE_FROM_BP;
	return rule;
}

static struct unwind_rule find_rule(struct object *object, uint64_t address)
{
	struct unwind_rule rule;
	Dwarf_Frame *frame;

	object_load(object);
	if (dwarf_cfi_addrframe(object->cfi, address, &frame) &&
	    dwarf_cfi_addrframe(dwarf_getcfi(object->dwarf), address, &frame)) {
		object->lacks_tables = true;
		return frame_pointer_rule;
	}
	rule = rule_from(frame);
	free(frame);
	return rule;
}

void frames_init(struct frames *frames)
{
	append(frames->all, frames->count)->rule = frame_pointer_rule;
}

void frames_free(struct frames *frames)
{
	free(frames->all);
	index_free(&frames->by_offset);
}

static uint32_t frame_at(struct frames *frames, const struct space *space, uint64_t ip)
{
	const struct mapping *mapping = space_find(space, ip);
	struct frame *frame;
	uint64_t offset, key;
	uint32_t id;

	if (!mapping || !mapping->object)
		return 0;
	offset = ip - mapping->start + mapping->offset;
	key = offset * MAX_OBJECTS + mapping->object->id;
	id = index_get(&frames->by_offset, key);
	if (id)
		return id;
	if (frames->count == MAX_FRAMES) {
		frames->overflowed = true;
		return 0;
	}

	id = frames->count;
	frame = append(frames->all, frames->count);
	frame->object = mapping->object;
	frame->address = object_address(frame->object, offset);
	frame->rule = find_rule(frame->object, frame->address);
	index_add(&frames->by_offset, key, id);
	return id;
}

static bool read_word(const struct sample_record *sample, uint64_t address, uint64_t *word)
{
	uint64_t at = address - sample->stack_start;

	if (at > sample->stack_size || sample->stack_size - at < sizeof(*word))
		return false;
	memcpy(word, sample->stack + at, sizeof(*word));
	return true;
}

size_t unwind(struct frames *frames, const struct space *space, const struct sample_record *sample,
	      uint32_t stack[MAX_DEPTH])
{
	uint64_t ip = sample->key.ip, sp = sample->key.sp, bp = sample->bp;
	size_t depth = 0;

	while (depth < MAX_DEPTH && ip) {
		/* The instruction after a call may belong to another line, or function. */
		uint32_t id = frame_at(frames, space, ip - 1);
		const struct unwind_rule *rule = &frames->all[id].rule;
		uint64_t caller_sp = (rule->kind == RULE_FROM_SP ? sp : bp) + rule->sp_offset;

		if (id || !depth || stack[depth - 1])
			stack[depth++] = id;
		if (rule->kind == RULE_OUTERMOST || rule->kind == RULE_UNKNOWN || caller_sp <= sp ||
		    !read_word(sample, caller_sp + rule->ip_offset, &ip))
			break;
		if (rule->bp_offset)
			read_word(sample, caller_sp + rule->bp_offset, &bp);
		sp = caller_sp;
	}
	return depth;
}
