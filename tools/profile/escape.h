/* SPDX-License-Identifier: MIT */
/* Names come from the profiled program and may hold any bytes. These keep them text. */
#ifndef PROFILE_ESCAPE_H
#define PROFILE_ESCAPE_H

#include <stdio.h>

/* Control characters and bytes that are not UTF-8 appear as \xNN. */
void put_terminal(FILE *out, const char *text);
/* Likewise, and safe both between tags and in a quoted attribute. */
void put_html(FILE *out, const char *text);
/* A JSON string with its quotes, or null. Bytes that are not UTF-8 become U+FFFD. */
void put_json(FILE *out, const char *text);

#endif /* PROFILE_ESCAPE_H */
