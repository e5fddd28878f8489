/* SPDX-License-Identifier: MIT */
#ifndef DU_DATE_H
#define DU_DATE_H

#include "../walk/util.h"
#include "../walk/walk.h"

/* The format for a --time-style, or for TIME_STYLE if that is NULL. Exits on a bad one. */
const char *date_format_of(const char *style);

/* Appends the usage's time. To strftime()'s conversions this adds %N, %1N to %9N, and %:z. */
void date_append(struct text *text, const char *format, const struct usage *usage);

#endif /* DU_DATE_H */
