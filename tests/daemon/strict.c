// SPDX-License-Identifier: MIT
/*
 * Usage: strict IMAGE
 * Loads each program with CAP_BPF alone. The verifier then proves, for every input, what it
 * takes on trust from root: no kernel pointer escapes, and no uninitialised stack is read.
 */
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "image_file.h"

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct anycall_image_reader reader;
	struct anycall_device device;
	static char log[2048];
	int btf_fd;

	if (argc != 2 || anycall_device_open(&device))
		return 2;
	btf_fd = anycall_device_btf(&device);
	sets[CAP_TO_INDEX(CAP_BPF)].effective = CAP_TO_MASK(CAP_BPF);
	sets[CAP_TO_INDEX(CAP_BPF)].permitted = CAP_TO_MASK(CAP_BPF);
	if (btf_fd < 0 || syscall(SYS_capset, &header, sets))
		err(2, "cannot keep only CAP_BPF");

	reader = anycall_image_read(map_image(argv[1]));
	while (reader.index < reader.image->nr_programs) {
		struct anycall_image_reader again = reader;
		int fd = anycall_image_load_next(&reader, &device, btf_fd);

		if (fd < 0) {
			again.log = log;
			again.log_size = sizeof(log);
			again.log_level = 1;
			anycall_image_load_next(&again, &device, btf_fd);
			errx(1, "program %u: %s:\n%s", reader.index - 1, strerror(-fd), log);
		}
		close(fd);
	}
	printf("%u\n", reader.index);
	return 0;
}
