/* SPDX-License-Identifier: MIT */
/*
 * What the examples' loaders share. Each example does one job twice, from BPF and with plain
 * system calls, so that "anycall bench" can compare them.
 */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <anycall/libanycall.h>

struct example {
	struct anycall *object;
	void *window;
};

/* Where the objects are. Only a program that is not installed with them need set it. */
extern const char *example_directory;

/* Loads NAME.bpf.o and shares @size bytes. See anycall_error(). */
int example_load(struct example *example, const char *name, size_t size);

/* Returns the program's result. Exits if the program cannot be run at all. */
int example_run(const struct example *example, int program, void *context, size_t size);

#endif /* EXAMPLE_H */
