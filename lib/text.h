/* SPDX-License-Identifier: MIT */
#ifndef ANYCALL_LIB_TEXT_H
#define ANYCALL_LIB_TEXT_H

/* Replaces control characters with '?', so that a name cannot add a line or steer a terminal. */
static inline void anycall_make_printable(char *text)
{
	for (unsigned char *at = (unsigned char *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			at[0] = at[1] = '?';
		else if (*at < ' ' || *at == 0x7f)
			*at = '?';
	}
}

#endif /* ANYCALL_LIB_TEXT_H */
