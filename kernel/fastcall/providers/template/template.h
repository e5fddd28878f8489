/* SPDX-License-Identifier: GPL-2.0 */
/* What the provider and its function agree on. */
#ifndef TEMPLATE_H
#define TEMPLATE_H

#include <linux/types.h>

#define TEMPLATE_REQUEST 0
#define TEMPLATE_TOTALS 1
#define TEMPLATE_STATE 2

#define TEMPLATE_ACCOUNTS 16

struct template_params {
	__u64 limit;
};

struct template_request {
	__u64 account;
	__u64 amount;
};

#endif /* TEMPLATE_H */
