/* SPDX-License-Identifier: MIT */
/* File names are arbitrary bytes. These append them to a text in forms that stay inert. */
#ifndef WALK_QUOTE_H
#define WALK_QUOTE_H

#include "util.h"

/* With C escapes for the backslash, and for all that the locale cannot print. */
void quote_terminal(struct text *text, const char *name);

/*
 * As a JSON member. A name that is not UTF-8 shows its stray bytes as \xNN, and gets a second
 * member, KEY_hex, that holds its exact bytes.
 */
void quote_json(struct text *text, const char *key, const char *name);

/* For messages: escaped, in quotes, and shortened in the middle. Lasts until the next call. */
const char *quoted(const char *name);

#endif /* WALK_QUOTE_H */
