// SPDX-License-Identifier: MIT
/*
 * libbpf's callbacks belong to the whole process, which may use libbpf for other things.
 * So ours act only on the thread that is visiting for an object, and otherwise do what
 * libbpf would have done.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <anycall/object.h>

#include "object.h"

static pthread_mutex_t visit_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread struct anycall_visit *current_visit;
static _Atomic libbpf_print_fn_t previous_print;

__attribute__((format(printf, 2, 0))) static int print(enum libbpf_print_level level,
						       const char *format, va_list arguments)
{
	struct anycall_visit *visit = current_visit;
	libbpf_print_fn_t previous = previous_print;

	if (!visit)
		return previous ? previous(level, format, arguments) : 0;
	if (level == LIBBPF_WARN && !visit->warning[0]) {
		vsnprintf(visit->warning, sizeof(visit->warning), format, arguments);
		visit->warning[strcspn(visit->warning, "\n")] = '\0';
	}
	return 0;
}

static void fill_placeholders(struct bpf_insn *insns, size_t count, __u64 again, __u64 window)
{
	for (struct bpf_insn *insn = insns; insn + 1 < insns + count; insn++) {
		__u64 value;

		if (insn->code != (BPF_LD | BPF_IMM | BPF_DW) || insn->src_reg)
			continue;
		value = (__u32)insn[0].imm | (__u64)insn[1].imm << 32;
		if (value == ANYCALL_PLACEHOLDER_AGAIN)
			value = again;
		else if (value == ANYCALL_PLACEHOLDER_WINDOW)
			value = window;
		insn[0].imm = (__u32)value;
		insn[1].imm = value >> 32;
	}
}

/* By now libbpf has appended the subprograms, and its next step is BPF_PROG_LOAD. */
static int prepare_load(struct bpf_program *program, struct bpf_prog_load_opts *options,
			long cookie __attribute__((unused)))
{
	/* bpf_program__set_insns() would only copy the result back into this array. */
	struct bpf_insn *insns = (struct bpf_insn *)bpf_program__insns(program);
	size_t count = bpf_program__insn_cnt(program);
	struct anycall_visit *visit = current_visit;
	struct anycall *object;

	options->prog_flags |= BPF_F_SLEEPABLE;
	if (!visit)
		return 0;

	object = visit->object;
	object->log[0] = '\0';
	visit->program = bpf_program__name(program);
	visit->warning[0] = '\0';
	options->fd_array = visit->fd_array;
	fill_placeholders(insns, count, ANYCALL_AGAIN + visit->nr_loaded++,
			  (uintptr_t)object->window.base);
	visit->link_error = anycall_device_link(&object->device, insns, count);
	return visit->link_error;
}

int anycall_visit_begin(struct anycall_visit *visit)
{
	/* Never undone: libbpf 1.1 keeps a freed pointer once its last handler is removed. */
	static int handler = -1;
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = prepare_load);

	pthread_mutex_lock(&visit_lock);
	if (handler < 0)
		handler =
			libbpf_register_prog_handler("syscall", BPF_PROG_TYPE_SYSCALL, 0, &options);
	if (handler < 0) {
		pthread_mutex_unlock(&visit_lock);
		return anycall_fail(-ENOMEM, visit->object->name, "out of memory");
	}
	current_visit = visit;
	previous_print = libbpf_set_print(print);
	return 0;
}

void anycall_visit_end(void)
{
	libbpf_set_print(previous_print);
	current_visit = NULL;
	pthread_mutex_unlock(&visit_lock);
}
