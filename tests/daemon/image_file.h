/* SPDX-License-Identifier: MIT */
#ifndef TESTS_DAEMON_IMAGE_FILE_H
#define TESTS_DAEMON_IMAGE_FILE_H

#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "image.h"

/* Maps a file of the service's store. */
static inline const struct anycall_image *map_image(const char *path)
{
	int fd = open(path, O_RDONLY);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *image = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	if (image == MAP_FAILED || anycall_image_check(image, size))
		errx(2, "%s is no image", path);
	close(fd);
	return image;
}

#endif /* TESTS_DAEMON_IMAGE_FILE_H */
