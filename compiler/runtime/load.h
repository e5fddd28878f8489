/* SPDX-License-Identifier: MIT */
/* The steps of setting up a session. Each returns NULL, or the cause of its failure. */
#ifndef ANYCALL_RUNTIME_LOAD_H
#define ANYCALL_RUNTIME_LOAD_H

#include <stdbool.h>

#include "image.h"
#include "program.h"

/* The ANYCALL_DENIED_ bits, or -1 if @fd is not the device. Any other file is left alone. */
int anycall_denied_calls(int fd);

bool anycall_is_library(void);

/* Keeps device->fd if that is still the device. */
const char *anycall_open_device(struct anycall_device *device);

const char *anycall_check_libc(const struct anycall_program *program);

const char *anycall_load_image(const struct anycall_device *device,
			       const struct anycall_image *image);

#endif /* ANYCALL_RUNTIME_LOAD_H */
