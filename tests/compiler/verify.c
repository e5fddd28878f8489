// SPDX-License-Identifier: MIT
/*
 * Usage: verify IMAGE
 * Loads each program of an image, and prints its length and the instructions verified.
 * After a rejection it prints the end of the verifier's log.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "image.h"

#define IMAGE_MAX (256 << 20)
#define LOG_FAILURE 1
#define LOG_STATISTICS 4

static char verifier_log[1 << 16];

int main(int argc, char **argv)
{
	struct anycall_image *image = malloc(IMAGE_MAX);
	FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
	struct anycall_image_reader reader;
	struct anycall_device device;
	int btf;

	if (!file || !image || anycall_image_check(image, fread(image, 1, IMAGE_MAX, file)))
		errx(1, "no image");
	fclose(file);
	if (anycall_device_open(&device) || (btf = anycall_device_btf(&device)) < 0)
		errx(1, "no module");
	reader = anycall_image_read(image);
	reader.log = verifier_log;
	reader.log_size = sizeof(verifier_log);
	reader.log_level = LOG_STATISTICS;

	while (reader.index < image->nr_programs) {
		struct anycall_image_reader before = reader;
		int fd = anycall_image_load_next(&reader, &device, btf);
		const char *processed = strstr(verifier_log, "processed ");

		if (fd < 0 || !processed) {
			before.log_level = LOG_FAILURE;
			anycall_image_load_next(&before, &device, btf);
			errx(1, "program %u was rejected:\n%s", reader.index - 1, verifier_log);
		}
		if (anycall_device_attach(&device, fd) < 0)
			errx(1, "program %u cannot be attached", reader.index - 1);
		close(fd);
		printf("%td %ld\n", reader.insns - before.insns,
		       strtol(processed + strlen("processed "), NULL, 10));
	}
	free(image);
	return 0;
}
