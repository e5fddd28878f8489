// SPDX-License-Identifier: GPL-2.0
/* The three functions that `anycall bench fastcall` measures. */
#include <linux/module.h>

#include "copy.fn.h"
#include "copy_nt.fn.h"
#include "empty.fn.h"

static struct {
	const char *name;
	const struct fastcall_ops ops;
	struct fastcall_provider *provider;
} functions[] = {
	{ "empty", { .image = &empty_image } },
	{ "copy", { .image = &copy_image } },
	{ "copy-nt", { .image = &copy_nt_image } },
};

static void destroy_first(size_t count)
{
	while (count--)
		fastcall_provider_destroy(functions[count].provider);
}

static int __init bench_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		struct fastcall_provider *provider;

		provider = fastcall_provider_create(functions[i].name, &functions[i].ops, NULL);
		if (IS_ERR(provider)) {
			destroy_first(i);
			return PTR_ERR(provider);
		}
		functions[i].provider = provider;
	}
	return 0;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	destroy_first(ARRAY_SIZE(functions));
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Fastcalls for benchmarks");
MODULE_LICENSE("GPL");
