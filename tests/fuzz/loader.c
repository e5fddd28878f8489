// SPDX-License-Identifier: MIT
/* What libanycall, the runtime and the service read before they load a program. */
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "image.h"
#include "object.h"
#include "page.h"
#include "request.h"

/* An object opens, or leaves one line that explains. */
FUZZ(object)
{
	struct anycall *object;
	int error = anycall_open_memory(data, size, &object);

	assert(!error == !!object);
	if (error)
		assert(strstr(anycall_error(), ": ") && !strpbrk(anycall_error(), "\n\r\033"));
	else
		assert(!anycall_find(
			object, bpf_program__name(bpf_object__next_program(object->bpf, NULL))));
	anycall_close(object);
	return !error;
}

FUZZ(btf)
{
	libbpf_set_print(NULL);
	return !anycall_check_btf(data, size);
}

/* The programs of an accepted image fill it exactly, and can be linked. */
FUZZ(image)
{
	static struct anycall_device device;
	const struct anycall_image *image = (const void *)data;
	const struct bpf_insn *insns;

	if (anycall_image_check(image, size))
		return false;
	memset(device.info.kfunc, 1, sizeof(device.info.kfunc));
	insns = anycall_image_read(image).insns;
	for (__u32 i = 0; i < image->nr_programs; i++) {
		size_t count = ((const __u32 *)(image + 1))[i];
		struct bpf_insn *copy = calloc(count, sizeof(*copy));

		memcpy(copy, insns, count * sizeof(*copy));
		assert(count && !anycall_device_link(&device, copy, count));
		free(copy);
		insns += count;
	}
	assert((const char *)insns == data + image->size);
	return true;
}

/* Whatever is accepted must be a request that a client could have meant. */
FUZZ(request)
{
	for (int has_fd = 0; has_fd < 2; has_fd++) {
		struct anycall_request request;

		if (request_parse(&request, data, size, has_fd))
			continue;
		assert(size == sizeof(request) && !memcmp(&request, data, size));
		assert(!(request.wanted & ~BYPASS_ALL));
		assert(has_fd == (request.op == ANYCALL_SERVICE_ATTACH));
		return true;
	}
	return false;
}
