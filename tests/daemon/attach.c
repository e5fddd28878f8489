// SPDX-License-Identifier: MIT
/*
 * Usage: attach DIGEST [FILE...]
 * Asks the service to attach an image to each FILE, where "=" names the one before. Prints the
 * error, or what each of the session's programs returns.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include <anycall/abi.h>

#include "service.h"

int main(int argc, char **argv)
{
	unsigned char digest[ANYCALL_DIGEST_SIZE];
	int fd = -1;

	for (int i = 0; i < ANYCALL_DIGEST_SIZE; i++)
		if (argc < 2 || sscanf(argv[1] + 2 * i, "%2hhx", &digest[i]) != 1)
			return 2;
	for (int i = 2; i < argc; i++) {
		struct anycall_run run = { 0 };
		int error;

		if (strcmp(argv[i], "=") != 0)
			fd = open(argv[i], O_RDWR);
		error = anycall_service_attach(fd, digest);
		fputs(error ? strerrorname_np(-error) : "ran", stdout);
		for (; !error && !ioctl(fd, ANYCALL_IOC_RUN, &run); run.program++)
			printf(" %d", run.result);
		putchar('\n');
	}
	return 0;
}
