// SPDX-License-Identifier: GPL-2.0
/* Guards the edu device's factorial unit with a value policy and a rate limit. */
#include <fastcall_function.h>

#include "edu.h"

FASTCALL_REGION(EDU_REGISTERS, FASTCALL_DEVICE, struct edu_registers, device);
FASTCALL_REGION(EDU_STATE, FASTCALL_PRIVATE, struct edu_state, state);

static long start(const struct edu_params *params, __u64 value)
{
	__u64 now = fastcall_cycles();

	if (value > params->max_value)
		return -EPERM;
	/* The generic cell rate algorithm: a token bucket in one number, with no division. */
	if (state.paid_until > now + params->tolerance)
		return -EDQUOT;
	if (device.status & EDU_COMPUTING)
		return -EBUSY;

	state.paid_until = (state.paid_until > now ? state.paid_until : now) + params->interval;
	state.started = true;
	device.factorial = value;
	return 0;
}

static long result(void)
{
	if (!state.started)
		return -ENODATA;
	if (device.status & EDU_COMPUTING)
		return -EAGAIN;
	return device.factorial;
}

FASTCALL long fastcall_main(const struct edu_params *params, __u64 operation, __u64 value)
{
	long ret;

	if (operation > FASTCALL_EDU_RESULT)
		return -EINVAL;
	if (!fastcall_trylock(&state.lock))
		return -EINTR;
	ret = operation == FASTCALL_EDU_START ? start(params, value) : result();
	fastcall_unlock(&state.lock);
	return ret;
}
