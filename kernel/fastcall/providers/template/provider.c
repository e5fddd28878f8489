// SPDX-License-Identifier: GPL-2.0
/* A provider to copy. docs/fastcall-providers.md goes through it. */
#include <linux/module.h>

#include "template.h"
#include "template.fn.h"

static unsigned int limit = 100;
module_param(limit, uint, 0644);
MODULE_PARM_DESC(limit, "The largest amount for processes that register from now on");

static int template_attach(struct fastcall *fc, void *data)
{
	struct template_params *params = (void *)fc->params;

	static_assert(sizeof(*params) <= sizeof(fc->params));
	params->limit = READ_ONCE(limit);
	return 0;
}

static const struct fastcall_ops template_ops = {
	.image = &template_image,
	.attach = template_attach,
};

static struct fastcall_provider *provider;

static int __init template_init(void)
{
	provider = fastcall_provider_create("template", &template_ops, NULL);
	return PTR_ERR_OR_ZERO(provider);
}
module_init(template_init);

static void __exit template_exit(void)
{
	fastcall_provider_destroy(provider);
}
module_exit(template_exit);

MODULE_DESCRIPTION("Template for fastcall providers");
MODULE_LICENSE("GPL");
