/* SPDX-License-Identifier: MIT */
/* Facts about a call, as record.h defines it. */
#ifndef PROFILE_CALLS_H
#define PROFILE_CALLS_H

#include <stdbool.h>
#include <stdint.h>

#define CALL_NAME_SIZE 64

/* Returns @buffer. */
const char *call_name(uint32_t call, char buffer[CALL_NAME_SIZE]);
bool call_is_allowed(uint32_t call);
bool call_has_bypass(uint32_t call);
/* Whether it may move fewer bytes than were asked for. */
bool call_is_transfer(uint32_t call);

#endif /* PROFILE_CALLS_H */
