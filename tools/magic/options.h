/* SPDX-License-Identifier: MIT */
#ifndef MAGIC_OPTIONS_H
#define MAGIC_OPTIONS_H

#include "signatures.h"

struct options {
	struct signatures signatures;
	char **paths; /* NULL to read a list from standard input */
	unsigned int threads;
	bool one_file_system, null, count, json;
};

/* Exits after a mistake, --help, --list-types or --version. */
void options_parse(struct options *options, int argc, char **argv);

#endif /* MAGIC_OPTIONS_H */
