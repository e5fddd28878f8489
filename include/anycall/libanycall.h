/* SPDX-License-Identifier: MIT */
/*
 * Loads and runs BPF objects written with <anycall/bpf.h>. See libanycall(3).
 *
 * Every function that can fail returns a negative errno, and leaves a line that names the
 * cause and the remedy for anycall_error().
 */
#ifndef ANYCALL_LIBANYCALL_H
#define ANYCALL_LIBANYCALL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ANYCALL_API __attribute__((visibility("default")))

/* The most bytes of context that a run takes. */
#define ANYCALL_CONTEXT_MAX 64

/* An object file, its programs and their shared memory. */
struct anycall;

/* Reads and checks an object. Neither needs the module or any privilege. */
ANYCALL_API int anycall_open(const char *path, struct anycall **object);
ANYCALL_API int anycall_open_memory(const void *data, size_t size, struct anycall **object);

/* Has the kernel verify every program of the object. Needs CAP_SYS_ADMIN. */
ANYCALL_API int anycall_load(struct anycall *object);

/* What the verifier said about the program that it rejected, or "". */
ANYCALL_API const char *anycall_verifier_log(const struct anycall *object);

/* Returns the index of a program. They count from 0 in the order of the source. */
ANYCALL_API int anycall_find(const struct anycall *object, const char *name);

/* Returns the descriptor of a map, or of ".data", ".bss" or ".rodata". The object owns it. */
ANYCALL_API int anycall_map_fd(const struct anycall *object, const char *name);

/* Shares the first @size bytes of the window, which starts zeroed and never moves. */
ANYCALL_API int anycall_share(struct anycall *object, size_t size, void **window);

/* Runs a program to its end. @context is copied in and out. @result may be NULL. */
ANYCALL_API int anycall_run(struct anycall *object, int program, void *context, size_t size,
			    int *result);

/* The kernel entries of the object's finished runs, and the system calls made inside them. */
ANYCALL_API void anycall_counts(const struct anycall *object, uint64_t *entries, uint64_t *calls);

ANYCALL_API void anycall_close(struct anycall *object);

/* Describes this thread's last failure. */
ANYCALL_API const char *anycall_error(void);

#ifdef __cplusplus
}
#endif

#endif /* ANYCALL_LIBANYCALL_H */
