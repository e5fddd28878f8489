// SPDX-License-Identifier: GPL-2.0
/* Adds an amount to one of the caller's accounts, unless the amount is over the limit. */
#include <fastcall_function.h>

#include "template.h"

FASTCALL_REGION(TEMPLATE_REQUEST, FASTCALL_SHARED_RW, struct template_request, request);
FASTCALL_REGION(TEMPLATE_TOTALS, FASTCALL_SHARED_RO, __u64[TEMPLATE_ACCOUNTS], totals);
FASTCALL_REGION(TEMPLATE_STATE, FASTCALL_PRIVATE, __u32, lock);

FASTCALL long fastcall_main(const struct template_params *params)
{
	/* The process can change the request at any time, so each field is read only once. */
	__u64 account = request.account;
	__u64 amount = request.amount;

	if (account >= TEMPLATE_ACCOUNTS)
		return -EINVAL;
	if (amount > params->limit)
		return -EPERM;

	/* The process's other threads may be in here too. */
	if (!fastcall_trylock(&lock))
		return -EINTR;
	totals[fastcall_index(account, TEMPLATE_ACCOUNTS)] += amount;
	fastcall_unlock(&lock);
	return amount;
}
