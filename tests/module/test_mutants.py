# SPDX-License-Identifier: MIT
"""Each guard of the module has a case that fails without it.

One module holds all the mutations, and its parameter `mutant` selects one. That module exists
only in the tests' cache: the product has no such switch.
"""

import shutil
import subprocess
from typing import NamedTuple

import pytest
from anycall_vm.host import VmError
from anycall_vm.module import SOURCE


class Mutation(NamedTuple):
    """Replaces `text`, wherever it stands in `file`. In `form`, {} is that text."""

    name: str
    file: str
    text: str
    form: str
    case: str


NEVER = "(!MUTATED && ({}))"
ALWAYS = "(MUTATED || ({}))"
ZERO = "(MUTATED ? 0 : ({}))"
OMIT = "if (!MUTATED) {}"


def instead(expression):
    return f"(MUTATED ? ({expression}) : ({{}}))"


def around_run(before, after):
    return f"if (MUTATED) {before}; {{}} if (MUTATED) {after};"


RUN = "result = run_rounds(&state);"
AS_ROOT = "const struct cred *own; " + around_run(
    "own = override_creds(init_task.cred)", "revert_creds(own)"
)
KFUNC_SET = "&kfunc_set"
FIGURE_3 = "figure_3_faults_are_rejected_at_load"

# fmt: off
MUTATIONS = [Mutation(*row) for row in (
    ("credentials", "run.c", RUN, AS_ROOT, "credentials_apply"),
    ("hidden-run", "calls.c", "kind != PURE", NEVER, "socket_options_need_their_capabilities"),
    ("abi-version", "main.c", "request.abi_version != ANYCALL_ABI_VERSION", NEVER,
     "attach_checks_its_request"),
    ("program-index", "run.c", "index >= count", NEVER, "run_checks_its_request"),
    ("owner", "run.c", "owner == current->mm", ALWAYS, "forked_child_may_attach_but_not_run"),
    ("session-reference", "run.c", "get_file(file);", OMIT, "program_may_close_its_own_session"),
    ("module-reference", "main.c", "kfree(session);", "if (MUTATED) __module_get(THIS_MODULE); {}",
     "info_describes_the_module"),
    ("task-work", "guard.c", "task_work_pending(current)", NEVER,
     "closed_files_are_released_before_the_next_call"),

    ("seccomp", "guard.c", "work & SYSCALL_WORK_SECCOMP", NEVER, "seccomp_errno_skips_one_call"),
    ("seccomp-each-call", "calls.c", "anycall_syscall_work() & ANYCALL_GUARDED",
     "(!(MUTATED && state->request.calls) && ({}))", "seccomp_tsync_reaches_a_run_in_progress"),
    ("seccomp-sixth-argument", "seccomp.c", "regs->r9", ZERO,
     "seccomp_sees_the_architecture_and_six_arguments"),
    ("seccomp-older-filters", "seccomp.c", "*FIELD(filter, struct seccomp_filter *, prev)",
     instead("NULL"), "seccomp_strictest_filter_wins"),
    ("seccomp-trap", "guard.c", "imported(force_sig_seccomp)(nr, data, fatal);", OMIT,
     "seccomp_trap_raises_sigsys"),
    ("seccomp-kill", "guard.c", "action != SECCOMP_RET_TRAP", NEVER,
     "seccomp_kill_ends_the_process"),
    ("seccomp-log", "guard.c", "imported(audit_seccomp)(nr, signal, action);", OMIT,
     "audit_records_each_call"),
    ("audit", "guard.c", "work & SYSCALL_WORK_SYSCALL_AUDIT", NEVER, "audit_records_each_call"),
    ("ptrace", "run.c", "anycall_syscall_work() & ANYCALL_WATCHED", NEVER,
     "ptrace_of_system_calls_refuses_runs"),
    ("user-dispatch", "run.c", "anycall_syscall_work() & ANYCALL_WATCHED", NEVER,
     "user_dispatch_refuses_runs"),
    ("tracepoints", "run.c", "anycall_syscall_work() & ANYCALL_WATCHED",
     instead("anycall_syscall_work()"), "system_call_tracepoints_do_not_refuse_runs"),

    ("allowlist", "calls.c", "kinds[nr]", instead("PLAIN"), "calls_off_the_allowlist_are_refused"),
    ("signal-mask", "calls.c", "kind == MASK3", NEVER, "temporary_signal_masks_are_refused"),
    ("swap-address", "memory.c", "!access_ok(pointer, size)", NEVER,
     "kernel_addresses_are_refused"),
    ("swap-alignment", "memory.c", "!IS_ALIGNED(address, size)", NEVER, "swap_must_be_aligned"),
    ("nesting", "calls.c", "nr == __NR_ioctl", NEVER, "nested_runs_are_refused"),
    ("cookie", "anycall.h", "state->cookie != cookie", NEVER, "no_call_follows_a_fatal_signal"),
    ("no-run", "anycall.h", "!state", NEVER, "calls_under_prog_test_run_are_refused"),
    ("work-queue", "anycall.h", "!state", NEVER, "calls_from_a_work_queue_are_refused"),
    ("atomic-context", "anycall.h", "preempt_count()", ZERO,
     "calls_from_a_timer_that_interrupts_a_run_are_refused"),

    ("helpers", "vet.c", "call_target(insn) == helpers[i]", ALWAYS, "vet_refuses_unsafe_helpers"),
    ("kfuncs", "vet.c", "within_module(call_target(insn), THIS_MODULE)", ALWAYS,
     "vet_refuses_timer_maps_and_the_kernels_kfuncs"),
    ("map-fields", "vet.c", "!IS_ERR_OR_NULL(map->record)", NEVER,
     "vet_refuses_timer_maps_and_the_kernels_kfuncs"),
    ("map-types", "vet.c", "map->map_type != BPF_MAP_TYPE_ARRAY", NEVER, "vet_refuses_unsafe_maps"),
    ("per-cpu", "vet.c", "insn_is_mov_percpu_addr(insn)", NEVER, "vet_refuses_per_cpu_data"),
    ("probing-loads", "vet.c", "mode == BPF_MEMSX", ALWAYS, "vet_refuses_reads_of_kernel_objects"),
    ("context-size", "vet.c", "aux->max_ctx_offset", ZERO, "vet_refuses_a_larger_context"),
    ("split-locks", "vet.c", "atomics && mappings", NEVER, "vet_refuses_atomics_on_mappings"),
    ("freplace", "vet.c", "forbid_freplace(prog->aux)", ZERO,
     "attached_programs_cannot_be_replaced"),
    ("nested-loops", "vet.c", "looping == NESTED", NEVER,
     "vet_refuses_loops_that_multiply_their_budgets"),

    ("null-check", "kfuncs.c", KFUNC_SET, instead("without(&kfunc_ids, KF_RET_NULL)"), FIGURE_3),
    ("unmap", "kfuncs.c", KFUNC_SET, instead("without(&kfunc_ids, KF_RELEASE)"), FIGURE_3),
    ("mapping-size", "memory.c", "rdwr_buf_size <= mapping->size", ALWAYS,
     "map_takes_only_writable_memory_of_the_stated_size"),
    ("writable", "window.c", "FOLL_WRITE", ZERO,
     "map_takes_only_writable_memory_of_the_stated_size"),
    ("handles", "memory.c", "state->handles < ANYCALL_HANDLES_MAX", ALWAYS,
     "run_holds_a_bounded_number_of_handles"),
    ("memlock", "window.c", "account_locked_vm(current->mm, count, true)", ZERO,
     "map_counts_against_the_memlock_limit"),
    ("page-tables", "window.c", "memcg_kmem_online()", NEVER,
     "window_counts_against_the_memory_cgroup"),
    ("window-size", "window.c", "rdwr_buf_size - 1", ZERO,
     "window_is_no_larger_than_the_verifier_thinks"),
    ("window-flush", "window.c", "imported(flush_tlb_kernel_range)", OMIT,
     "window_grows_under_a_run_in_progress"),

    ("reschedule", "guard.c", "read_thread_flags() & ANYCALL_RESCHED", NEVER,
     "thread_woken_by_a_call_runs_before_the_next"),
    ("fatal-signal", "guard.c", "fatal_signal_pending(current)", NEVER,
     "no_call_follows_a_fatal_signal"),
    ("patience", "guard.c", "time_after(jiffies, state->signal_deadline)", NEVER,
     "signal_that_is_kept_waiting_ends_the_calls"),
    ("signals-between-rounds", "run.c", "anycall_exit_work(state)", "({} && !MUTATED)",
     "endless_programs_yield_and_can_be_killed"),
    ("freezer", "guard.c", "return signal_pending(current);",
     "if (MUTATED) return fatal_signal_pending(current); {}",
     "endless_programs_do_not_stall_the_cgroup_freezer"),
    ("killable-copies", "memory.c", "fatal_signal_pending(current)", NEVER,
     "endless_resumable_programs_yield_and_can_be_killed"),
    ("killable-mappings", "memory.c", "after_bulk_work(state, 0)", instead("cond_resched()"),
     "endless_programs_yield_and_can_be_killed"),
    ("faults", "memory.c", "after_fault(ANYCALL_FAULT)", instead("ANYCALL_FAULT"),
     "task_work_runs_after_a_fault"),
    ("rcu", "run.c", RUN, around_run("rcu_read_lock_trace()", "rcu_read_unlock_trace()"),
     "endless_programs_do_not_stall_rcu"),
    ("hotplug", "run.c", RUN, around_run("migrate_disable()", "migrate_enable()"),
     "endless_programs_do_not_stall_cpu_hotplug"),
)]
# fmt: on

# Leaving out get_file() alone would fail for the wrong reason.
COMPANIONS = {"session-reference": ("run.c", "fput(file);", OMIT)}

HEADER = """
#include <linux/btf_ids.h>
#include <linux/init_task.h>
#include <linux/module.h>
#include <linux/rcupdate_trace.h>
#include <linux/slab.h>

extern int mutant;

static inline struct btf_kfunc_id_set *without(struct btf_id_set8 *ids, u32 flag)
{
	static struct btf_kfunc_id_set set = { .owner = THIS_MODULE };

	set.set = kmemdup(ids, struct_size(ids, pairs, ids->cnt), GFP_KERNEL | __GFP_NOFAIL);
	for (u32 i = 0; i < ids->cnt; i++)
		set.set->pairs[i].flags &= ~flag;
	return &set;
}
"""


def mutate(directory):
    shutil.copytree(SOURCE, directory)

    def replace(number, name, text, form):
        source = (directory / name).read_text()
        assert text in source, f"{name} no longer has {text!r}: update its mutation"
        changed = form.replace("MUTATED", f"(mutant == {number})").replace("{}", text)
        (directory / name).write_text(source.replace(text, changed))

    for number, mutation in enumerate(MUTATIONS, 1):
        replace(number, mutation.file, mutation.text, mutation.form)
        if mutation.name in COMPANIONS:
            replace(number, *COMPANIONS[mutation.name])
    replace(0, "anycall.h", '#include "compat.h"\n', "{}" + HEADER)
    replace(0, "main.c", "module_init(", "int mutant;\nmodule_param(mutant, int, 0);\n{}")
    replace(0, "Kbuild", "-Werror", "-w")
    return directory


def test_mutations_match_the_source_and_the_cases(tmp_path, root):
    mutate(tmp_path / "module")
    cases = "".join(path.read_text() for path in (root / "tests/module").glob("*.c"))
    assert [m.case for m in MUTATIONS if f"TEST({m.case})" not in cases] == []


@pytest.fixture(scope="module")
def mutants(build_module, tmp_path_factory):
    return build_module(mutate(tmp_path_factory.mktemp("mutants") / "module"))


@pytest.mark.slow
@pytest.mark.parametrize("case", sorted({mutation.case for mutation in MUTATIONS}))
def test_case_passes_with_no_mutation_selected(run_case, mutants, case):
    done = run_case(mutants, case, "mutant=0")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.name)
def test_case_fails_without_its_guard(run_case, bare_guest, mutants, mutation):
    parameter = f"mutant={MUTATIONS.index(mutation) + 1}"
    # Chance can cover for a guard: a context switch, for one, flushes the TLB.
    for _ in range(5):
        bare_guest.start()
        try:
            done = run_case(mutants, mutation.case, parameter, env={"PATIENCE": "2"}, timeout=60)
        except (VmError, subprocess.TimeoutExpired) as error:
            bare_guest.stop()
            print(f"the guest crashed or hung: {error}")
            return
        assert done.stdout == "loaded\n", done.stderr
        if done.returncode:
            print(done.stderr)
            return
    pytest.fail(f"{mutation.case} passes without the guard")
