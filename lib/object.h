/* SPDX-License-Identifier: MIT */
/*
 * The inside of libanycall. An object passes through these files in turn:
 *
 * open.c	reads the file, has check_elf.c and check_btf.c vet it, and hands it to libbpf
 * load.c	opens a session, has libbpf load the programs, and attaches them
 * run.c	shares memory and runs programs
 *
 * hooks.c is what libbpf calls back, and error.c holds each thread's last failure.
 */
#ifndef ANYCALL_LIB_OBJECT_H
#define ANYCALL_LIB_OBJECT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <anycall/libanycall.h>

#include "device.h"
#include "window.h"

/* The kernel keeps the end of a longer log, which is where the reason stands. */
#define ANYCALL_LOG_SIZE (1 << 20)

enum anycall_state {
	ANYCALL_OPENED,
	ANYCALL_LOADED,
	ANYCALL_REJECTED, /* libbpf loads an object at most once */
};

/* Once loaded, only the window and the counts change. */
struct anycall {
	char *name;
	void *data; /* the file, which libbpf reads in place */
	size_t size;
	struct bpf_object *bpf;
	char *log;
	enum anycall_state state;
	struct anycall_device device;

	pthread_mutex_t window_lock;
	struct anycall_shared_window window;

	_Atomic uint64_t entries;
	_Atomic uint64_t calls;
};

/* One call into libbpf on behalf of an object, and what the hooks learned during it. */
struct anycall_visit {
	struct anycall *object;
	int fd_array[ANYCALL_BTF_SLOT + 1];
	const char *program; /* the last one that went to the kernel */
	int nr_loaded; /* libbpf loads programs in the order of their indices */
	int link_error;
	char warning[256]; /* libbpf's first */
};

/* Bracket every call of libbpf that may print or load. One thread visits at a time. */
int anycall_visit_begin(struct anycall_visit *visit);
void anycall_visit_end(void);

/* Records "<name>: <message>" for anycall_error(), and returns @error. @name may be NULL. */
int anycall_fail(int error, const char *name, const char *format, ...)
	__attribute__((format(printf, 3, 4), cold));
int anycall_fail_corrupt(const struct anycall *object, const char *fault) __attribute__((cold));

int anycall_check_elf(const struct anycall *object);

/* Returns what is wrong with a .BTF section, or NULL. */
const char *anycall_check_btf(const void *data, size_t size);

/* From now on, the process prints the ANYCALL_STATS line at exit if that is wanted. */
void anycall_start_stats(void);

#endif /* ANYCALL_LIB_OBJECT_H */
