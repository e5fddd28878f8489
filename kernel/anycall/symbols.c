// SPDX-License-Identifier: GPL-2.0
/* Finds and binds the kernel functions that are not exported. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <asm/ibt.h>

#include "symbols.h"

#define DEFINE_IMPORT(name) DEFINE_STATIC_CALL_NULL(anycall_import_##name, name);
#define BIND_IMPORT(name) ANYCALL_BINDING(#name, anycall_import_##name)

DEFINE_IMPORT(kallsyms_lookup_name)
ANYCALL_IMPORTS(DEFINE_IMPORT)

static const struct anycall_binding imports[] __initconst = { ANYCALL_IMPORTS(BIND_IMPORT) };

unsigned long __init anycall_lookup(const char *symbol)
{
	return imported(kallsyms_lookup_name)(symbol);
}

int __init anycall_bind(const struct anycall_binding *bindings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		unsigned long address = anycall_lookup(bindings[i].symbol);

		if (!address) {
			pr_err("this kernel is not supported: it has no %s\n", bindings[i].symbol);
			return -ENOENT;
		}
		__static_call_update(bindings[i].key, bindings[i].trampoline, (void *)address);
	}
	return 0;
}

int __init anycall_symbols_init(void)
{
	/* The probe is never armed. Registering it only resolves the name. */
	struct kprobe probe = {
		.symbol_name = "kallsyms_lookup_name",
		.flags = KPROBE_FLAG_DISABLED,
	};
	int err = register_kprobe(&probe);

	if (err) {
		pr_err("cannot find kallsyms_lookup_name with a kprobe: %pe\n", ERR_PTR(err));
		return err;
	}
	/* A probe goes after the ENDBR, but call depth tracking needs a function's very start. */
	static_call_update(anycall_import_kallsyms_lookup_name,
			   (void *)probe.addr - ENDBR_INSN_SIZE);
	unregister_kprobe(&probe);
	return anycall_bind(imports, ARRAY_SIZE(imports));
}
