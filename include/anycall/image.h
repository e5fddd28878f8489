/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The bytecode that anycall-cc stores in the .anycall.image section of a linked file.
 *
 * The header is followed by nr_programs __u32 lengths, in instructions, padding to a multiple
 * of 8 bytes, and then the instructions of each program in turn. Programs use no maps and no
 * BTF. They are attached to a fresh session in order, because they name each other by index.
 */
#ifndef ANYCALL_IMAGE_H
#define ANYCALL_IMAGE_H

#include <linux/types.h>

#define ANYCALL_IMAGE_SECTION ".anycall.image"
#define ANYCALL_IMAGE_MAGIC "AnyCall"
#define ANYCALL_IMAGE_VERSION 1
#define ANYCALL_DIGEST_SIZE 32

struct anycall_image {
	char magic[8];
	__u32 version;
	__u32 abi_version;
	__u32 size; /* in bytes, with this header */
	__u32 nr_programs;
	__u8 digest[ANYCALL_DIGEST_SIZE]; /* SHA-256 of all that follows: the image's name */
};

#endif /* ANYCALL_IMAGE_H */
