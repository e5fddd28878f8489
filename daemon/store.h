/* SPDX-License-Identifier: MIT */
/*
 * The images that root has installed. The store is a directory that holds each image under its
 * digest in hex, and beside it a symbolic link, "<digest>.source", that records where it came
 * from and is never followed.
 */
#ifndef DAEMON_STORE_H
#define DAEMON_STORE_H

#include <anycall/image.h>

#include "trust.h"

#define STORE_DEFAULT "/var/lib/anycall/programs"
#define STORE_IMAGE_MAX (256U << 20)

struct image_name {
	char hex[2 * ANYCALL_DIGEST_SIZE + 1];
};

struct image_name store_name(const __u8 *digest);

/* Returns a descriptor of the image. -ENOENT: it is not installed. -EPERM: it is not safe. */
int store_open(const char *store, const __u8 *digest, struct fault *fault);

/* Reads and checks what store_open() has opened. The caller frees *@image. */
int store_read(int fd, const __u8 *digest, struct anycall_image **image);

/* The administrator's commands. They exit if they fail. */
void store_install(const char *store, const char *program);
void store_remove(const char *store, const char *program_or_digest);
void store_list(const char *store);

#endif /* DAEMON_STORE_H */
