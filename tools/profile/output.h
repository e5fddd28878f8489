/* SPDX-License-Identifier: MIT */
/* Report files. "-" is standard output. Both functions complain if they return false. */
#ifndef PROFILE_OUTPUT_H
#define PROFILE_OUTPUT_H

#include "report.h"

typedef void report_writer(FILE *out, const struct report *report);

/* Finds out before a long run that its result could not be kept. Changes nothing. */
bool output_check(const char *path);
/* An earlier file is replaced only by a complete one. */
bool output_write(const char *path, report_writer *writer, const struct report *report);

#endif /* PROFILE_OUTPUT_H */
