// SPDX-License-Identifier: GPL-2.0
/* Registers the kfuncs, and finds the BTF ids by which loaders call them. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/btf_ids.h>
#include <linux/module.h>
#include <asm/unistd.h>

#include "anycall.h"
#include "symbols.h"

#define PREFIX "anycall_"

/* clang-format off */
#define SERVICES(X)							\
	X(SYSCALL, syscall, KF_SLEEPABLE)				\
	X(STAGE, stage, KF_SLEEPABLE)					\
	X(WINDOW, window, KF_SLEEPABLE | KF_RET_NULL)			\
	X(MAP, map, KF_SLEEPABLE | KF_ACQUIRE | KF_RET_NULL)		\
	X(MAPPED, mapped, KF_SLEEPABLE | KF_RET_NULL | KF_TRUSTED_ARGS)	\
	X(UNMAP, unmap, KF_SLEEPABLE | KF_RELEASE)			\
	X(MAP_ERROR, map_error, KF_SLEEPABLE)				\
	X(COPY_FROM_USER, copy_from_user, KF_SLEEPABLE)			\
	X(COPY_TO_USER, copy_to_user, KF_SLEEPABLE)			\
	X(LOAD1, load1, KF_SLEEPABLE)					\
	X(LOAD2, load2, KF_SLEEPABLE)					\
	X(LOAD4, load4, KF_SLEEPABLE)					\
	X(LOAD8, load8, KF_SLEEPABLE)					\
	X(STORE1, store1, KF_SLEEPABLE)					\
	X(STORE2, store2, KF_SLEEPABLE)					\
	X(STORE4, store4, KF_SLEEPABLE)					\
	X(STORE8, store8, KF_SLEEPABLE)					\
	X(SWAP, swap, KF_SLEEPABLE)					\
	X(COPY_USER, copy_user, KF_SLEEPABLE)

#define SERVICE_ID(index, name, flags) BTF_ID_FLAGS(func, anycall_##name, flags)
#define SERVICE_NAME(index, name, flags) [ANYCALL_FN_##index] = #name,

BTF_KFUNCS_START(kfunc_ids)
#define ANYCALL_SYSCALL(name, ...) BTF_ID_FLAGS(func, anycall_sys_##name, KF_SLEEPABLE)
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
SERVICES(SERVICE_ID)
BTF_KFUNCS_END(kfunc_ids)

static const char *const names[ANYCALL_NR_FNS] __initconst = {
#define ANYCALL_SYSCALL(name, ...) [__NR_##name] = "sys_" #name,
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
	SERVICES(SERVICE_NAME)
};

/* clang-format on */

static const struct btf_kfunc_id_set kfunc_set = {
	.owner = THIS_MODULE,
	.set = &kfunc_ids,
};

struct anycall_info anycall_info __ro_after_init = { .abi_version = ANYCALL_ABI_VERSION };

/* The ids in kfunc_ids may be from before the BTF was relocated, so go by name. */
static int __init find_ids(const struct btf *btf)
{
	const struct btf_type *type;

	for (u32 id = 1; (type = btf_type_by_id(btf, id)); id++) {
		const char *name;

		if (!btf_type_is_func(type))
			continue;
		name = imported(btf_name_by_offset)(btf, type->name_off);
		if (!str_has_prefix(name, PREFIX))
			continue;
		for (u32 i = 0; i < ANYCALL_NR_FNS; i++) {
			if (names[i] && !strcmp(name + strlen(PREFIX), names[i]))
				anycall_info.kfunc[i] = id;
		}
	}
	for (u32 i = 0; i < ANYCALL_NR_FNS; i++) {
		if (names[i] && !anycall_info.kfunc[i]) {
			pr_err("the module's BTF lacks " PREFIX "%s\n", names[i]);
			return -ENOENT;
		}
	}
	return 0;
}

int __init anycall_kfuncs_init(void)
{
	struct btf *btf;
	int err;

	/* Without BTF, registering would succeed and every program would fail to load. */
	if (!kfunc_ids.cnt || imported(bpf_find_btf_id)(PREFIX "stage", BTF_KIND_FUNC, &btf) < 0) {
		pr_err("the module has no BTF: rebuild it with pahole and the kernel's vmlinux\n");
		return -ENOENT;
	}
	anycall_info.btf_id = imported(btf_obj_id)(btf);
	err = find_ids(btf);
	imported(btf_put)(btf);
	return err ?: register_btf_kfunc_id_set(BPF_PROG_TYPE_SYSCALL, &kfunc_set);
}
