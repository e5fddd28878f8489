// SPDX-License-Identifier: MIT
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "object.h"

/* The verifier takes a million instructions, which are 8 MiB. The rest is for debug data. */
#define OBJECT_MAX_MIB 64
#define OBJECT_MAX ((size_t)OBJECT_MAX_MIB << 20)

static int fail_errno(const char *name, int error)
{
	return anycall_fail(-error, name, "%s", strerrordesc_np(error));
}

static int fail_too_large(const char *name)
{
	return anycall_fail(-EFBIG, name, "larger than %d MiB: strip or split the object",
			    OBJECT_MAX_MIB);
}

/* Reads to the end rather than by size, because the path may name a pipe. */
static int read_all(struct anycall *object, int fd)
{
	size_t capacity = 0;

	while (object->size <= OBJECT_MAX) {
		ssize_t got;

		if (object->size == capacity) {
			void *larger;

			capacity = capacity ? 2 * capacity : 1 << 16;
			larger = realloc(object->data, capacity);
			if (!larger)
				return fail_errno(object->name, ENOMEM);
			object->data = larger;
		}
		got = read(fd, (char *)object->data + object->size, capacity - object->size);
		if (got == 0)
			return 0;
		if (got > 0)
			object->size += got;
		else if (errno != EINTR)
			return fail_errno(object->name, errno);
	}
	return fail_too_large(object->name);
}

/* The module has the last word, but cannot name what it refuses. */
static int check_contents(const struct anycall *object)
{
	struct bpf_program *program;
	struct bpf_map *map;

	if (!bpf_object__next_program(object->bpf, NULL))
		return anycall_fail(-ENOEXEC, object->name,
				    "holds no program: mark a function with SEC(\"syscall\")");
	bpf_object__for_each_program(program, object->bpf) {
		if (strcmp(bpf_program__section_name(program), "syscall") != 0)
			return anycall_fail(
				-ENOEXEC, object->name,
				"program \"%.100s\" is of another type: mark it with SEC(\"syscall\")",
				bpf_program__name(program));
		bpf_program__set_autoload(program, true);
	}
	bpf_object__for_each_map(map, object->bpf)
		if (bpf_map__type(map) != BPF_MAP_TYPE_ARRAY)
			return anycall_fail(
				-ENOEXEC, object->name,
				"map \"%.100s\" is not a plain array: keep that data in the window",
				bpf_map__name(map));
	return 0;
}

static int parse(struct anycall *object)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "anycall",
		    .kernel_log_buf = object->log, .kernel_log_size = ANYCALL_LOG_SIZE);
	struct anycall_visit visit = { .object = object };
	int error = anycall_visit_begin(&visit);

	if (error)
		return error;
	error = anycall_check_elf(object);
	if (!error)
		object->bpf = bpf_object__open_mem(object->data, object->size, &options);
	anycall_visit_end();
	if (error)
		return error;
	if (!object->bpf)
		return anycall_fail_corrupt(object, visit.warning[0] ? visit.warning :
								       "libbpf cannot read it");
	return check_contents(object);
}

static struct anycall *create(const char *name)
{
	struct anycall *object = calloc(1, sizeof(*object));

	if (!object)
		return NULL;
	object->device.fd = -1;
	pthread_mutex_init(&object->window_lock, NULL);
	object->name = strdup(name);
	object->log = malloc(ANYCALL_LOG_SIZE);
	if (!object->name || !object->log) {
		anycall_close(object);
		return NULL;
	}
	object->log[0] = '\0';
	return object;
}

static int finish(struct anycall *object, int error, struct anycall **result)
{
	if (!error)
		error = parse(object);
	if (error)
		anycall_close(object);
	else
		*result = object;
	return error;
}

int anycall_open(const char *path, struct anycall **result)
{
	struct anycall *object = create(path);
	int error, fd;

	*result = NULL;
	if (!object)
		return fail_errno(path, ENOMEM);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return finish(object, fail_errno(path, errno), result);
	error = read_all(object, fd);
	close(fd);
	return finish(object, error, result);
}

int anycall_open_memory(const void *data, size_t size, struct anycall **result)
{
	static const char name[] = "BPF object in memory";
	struct anycall *object;

	*result = NULL;
	if (size > OBJECT_MAX)
		return fail_too_large(name);
	object = create(name);
	if (!object)
		return fail_errno(name, ENOMEM);
	object->data = malloc(size ?: 1);
	if (!object->data)
		return finish(object, fail_errno(name, ENOMEM), result);
	if (size)
		memcpy(object->data, data, size);
	object->size = size;
	return finish(object, 0, result);
}

int anycall_find(const struct anycall *object, const char *name)
{
	struct bpf_program *program;
	int index = 0;

	bpf_object__for_each_program(program, object->bpf) {
		if (strcmp(bpf_program__name(program), name) == 0)
			return index;
		index++;
	}
	return anycall_fail(
		-ENOENT, object->name,
		"no program is named \"%.100s\": check the name and its SEC(\"syscall\")", name);
}

void anycall_close(struct anycall *object)
{
	if (!object)
		return;
	anycall_device_close(&object->device);
	anycall_window_release(&object->window);
	bpf_object__close(object->bpf);
	pthread_mutex_destroy(&object->window_lock);
	free(object->log);
	free(object->data);
	free(object->name);
	free(object);
}
