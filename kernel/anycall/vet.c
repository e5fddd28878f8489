// SPDX-License-Identifier: GPL-2.0
/*
 * Decides, once, whether a verified program is safe to run without RCU or CPU pinning, and
 * with no way around the checks in guard.c.
 *
 * This reads the instructions as the verifier left them, with helpers resolved to addresses
 * or inlined. Everything is refused that is not known to be harmless.
 */
#include <linux/filter.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "anycall.h"
#include "symbols.h"

static const char *const helper_names[] __initconst = {
	"arch_bpf_timed_may_goto", /* absent from 6.12 */
	"array_map_lookup_elem",   "array_map_update_elem", "bpf_ktime_get_boot_ns",
	"bpf_ktime_get_ns",	   "bpf_user_rnd_u32",
};

static unsigned long helpers[ARRAY_SIZE(helper_names)] __ro_after_init;

void __init anycall_vet_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		helpers[i] = anycall_lookup(helper_names[i]);
}

static bool is_call(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL);
}

static unsigned long call_target(const struct bpf_insn *insn)
{
	return (unsigned long)__bpf_call_base + insn->imm;
}

static bool safe_call(const struct bpf_insn *insn)
{
	if (insn->src_reg == BPF_PSEUDO_CALL)
		return true;
	if (insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		return within_module(call_target(insn), THIS_MODULE);
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (call_target(insn) == helpers[i])
			return true;
	}
	return false;
}

static bool safe_instruction(const struct bpf_insn *insn)
{
	u8 mode = BPF_MODE(insn->code);

	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		return !insn_is_mov_percpu_addr(insn);
	case BPF_JMP:
	case BPF_JMP32:
		if (is_call(insn))
			return safe_call(insn);
		if (BPF_OP(insn->code) == BPF_JA)
			return BPF_SRC(insn->code) == BPF_K;
		return BPF_OP(insn->code) <= BPF_JSLE && BPF_OP(insn->code) != BPF_CALL;
	case BPF_LD:
		return mode == BPF_IMM;
	case BPF_LDX:
		return mode == BPF_MEM || mode == BPF_MEMSX;
	case BPF_ST:
		return mode == BPF_MEM || mode == BPF_NOSPEC;
	default:
		return mode == BPF_MEM || mode == BPF_ATOMIC;
	}
}

/* The values of a plain array live as long as the program. Timers, locks and kptrs are out. */
static bool safe_maps(struct bpf_prog_aux *aux)
{
	guard(mutex)(&aux->used_maps_mutex);

	for (u32 i = 0; i < aux->used_map_cnt; i++) {
		const struct bpf_map *map = aux->used_maps[i];

		if (map->map_type != BPF_MAP_TYPE_ARRAY || !IS_ERR_OR_NULL(map->record))
			return false;
	}
	return true;
}

static u32 nr_functions(const struct bpf_prog *prog)
{
	return prog->aux->real_func_cnt ?: 1;
}

static const struct bpf_prog *function(const struct bpf_prog *prog, u32 index)
{
	return prog->aux->real_func_cnt ? prog->aux->func[index] : prog;
}

/*
 * The verifier takes the start of a mapping to be aligned, but the user chooses it. An atomic
 * instruction there could be a split lock, which in kernel mode can be fatal to the machine.
 */
static bool safe_code(const struct bpf_prog *prog)
{
	bool atomics = false, mappings = false;

	for (u32 f = 0; f < nr_functions(prog); f++) {
		const struct bpf_prog *func = function(prog, f);

		for (u32 i = 0; i < func->len; i++) {
			const struct bpf_insn *insn = &func->insnsi[i];

			if (!safe_instruction(insn))
				return false;
			if (is_call(insn))
				mappings |= call_target(insn) == (unsigned long)anycall_mapped;
			else if (BPF_CLASS(insn->code) == BPF_STX)
				atomics |= BPF_MODE(insn->code) == BPF_ATOMIC;
		}
		cond_resched();
	}
	return !(atomics && mappings);
}

static bool jumps_back_to(const struct bpf_insn *insn, int index, int *target)
{
	u8 class = BPF_CLASS(insn->code);
	int offset = insn->code == (BPF_JMP32 | BPF_JA) ? insn->imm : insn->off;

	if ((class != BPF_JMP && class != BPF_JMP32) || is_call(insn) || offset >= 0)
		return false;
	*target = index + 1 + offset;
	return true;
}

enum looping {
	UNKNOWN,
	STRAIGHT,
	LOOPS,
	NESTED
};

/*
 * Each call of a function has a fresh may_goto budget, so a loop that calls a looping function
 * could spin for years where nothing can kill it. The verifier has ruled out recursion, and
 * bounded the depth of calls.
 */
static enum looping classify(const struct bpf_prog *prog, u32 index, u8 *known)
{
	const struct bpf_prog *func = function(prog, index);
	int last_looping_call = -1, target;

	if (known[index])
		return known[index];
	known[index] = STRAIGHT;

	for (int i = 0; i < func->len; i++) {
		const struct bpf_insn *insn = &func->insnsi[i];
		enum looping callee = STRAIGHT;

		if (is_call(insn) && insn->src_reg == BPF_PSEUDO_CALL) {
			/* The JIT has replaced the offset with the callee's index. */
			if ((u16)insn->off >= nr_functions(prog))
				return NESTED;
			callee = classify(prog, insn->off, known);
		}
		if (callee == NESTED)
			return NESTED;
		if (callee == LOOPS) {
			last_looping_call = i;
			known[index] = LOOPS;
		}
		if (jumps_back_to(insn, i, &target)) {
			if (target <= last_looping_call)
				return NESTED;
			known[index] = LOOPS;
		}
	}
	return known[index];
}

static int vet(struct bpf_prog *prog)
{
	struct bpf_prog_aux *aux = prog->aux;
	enum looping looping;
	u8 *known;

	if (!prog->sleepable || !prog->jited)
		return -EINVAL;
	if (aux->max_ctx_offset > sizeof(struct anycall_context) || aux->used_btf_cnt ||
	    !safe_maps(aux) || !safe_code(prog))
		return -EACCES;

	known = kzalloc(nr_functions(prog), GFP_KERNEL);
	if (!known)
		return -ENOMEM;
	looping = classify(prog, 0, known);
	kfree(known);
	return looping == NESTED ? -ELOOP : 0;
}

/*
 * A function put in by freplace has not been vetted, and is freed after a grace period that does
 * not wait for a run. The kernel refuses freplace for the target of a tail call, so a program
 * counts as one while it is attached.
 */
static int forbid_freplace(struct bpf_prog_aux *aux)
{
#ifdef ANYCALL_FREPLACED
	guard(mutex)(&aux->ext_mutex);

	if (aux->ANYCALL_FREPLACED)
		return -EACCES;
	aux->prog_array_member_cnt++;
#endif
	return 0;
}

struct bpf_prog *anycall_get_vetted(int fd)
{
	struct bpf_prog *prog = bpf_prog_get_type(fd, BPF_PROG_TYPE_SYSCALL);
	int err;

	if (IS_ERR(prog))
		return prog;
	err = vet(prog) ?: forbid_freplace(prog->aux);
	if (err) {
		bpf_prog_put(prog);
		return ERR_PTR(err);
	}
	return prog;
}

void anycall_put_vetted(struct bpf_prog *prog)
{
#ifdef ANYCALL_FREPLACED
	mutex_lock(&prog->aux->ext_mutex);
	prog->aux->prog_array_member_cnt--;
	mutex_unlock(&prog->aux->ext_mutex);
#endif
	bpf_prog_put(prog);
}
