/* SPDX-License-Identifier: MIT */
/* Loads the bytecode that anycall-cc stores. Needs only libc, and is safe in a signal handler. */
#ifndef ANYCALL_LIB_IMAGE_H
#define ANYCALL_LIB_IMAGE_H

#include <anycall/image.h>

#include "device.h"

/*
 * Checks the framing of the @size bytes at @image, which are aligned to 8.
 * -ENOEXEC: not an image, or damaged. -EPROTO: of another format or ABI version.
 */
int anycall_image_check(const struct anycall_image *image, size_t size);

/* Steps through the programs of a checked image. */
struct anycall_image_reader {
	const struct anycall_image *image;
	const struct bpf_insn *insns;
	__u32 index;
	/* If set, receives the verifier's log of each load. */
	char *log;
	__u32 log_size, log_level;
};

struct anycall_image_reader anycall_image_read(const struct anycall_image *image);

/*
 * Loads the next program, and returns its descriptor. @btf_fd is from anycall_device_btf().
 * Call it image->nr_programs times.
 */
int anycall_image_load_next(struct anycall_image_reader *reader,
			    const struct anycall_device *device, int btf_fd);

#endif /* ANYCALL_LIB_IMAGE_H */
