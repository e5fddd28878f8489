// SPDX-License-Identifier: MIT
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "object.h"

/* Callers can tell these from a missing file and from a rejected program. */
static int fail_session(enum anycall_step step, int error)
{
	int reported = error;

	if (error == -ENOENT || error == -ENXIO)
		reported = -ENODEV;
	else if (error == -EACCES || error == -ENOSYS)
		reported = -EPERM;
	return anycall_fail(reported, NULL, "%s", anycall_explain(step, error));
}

/* Returns what follows @prefix, or NULL if @line does not start with it. */
static const char *after(const char *line, const char *prefix)
{
	return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

/*
 * Linux 7.3 heads most reports with a summary. Otherwise the reason is the last line, apart
 * from statistics and the dump of a loop's states.
 */
static const char *find_reason(const char *log)
{
	const char *reason = "";

	for (const char *line = log; *line; line += strspn(line, "\n")) {
		const char *summary = after(line, "Verification failed: ");

		if (summary)
			return summary;
		if (!after(line, "processed ") && !after(line, "cur state:") &&
		    !after(line, "old state:"))
			reason = line;
		line += strcspn(line, "\n");
	}
	return reason;
}

static int fail_load(const struct anycall_visit *visit, int error)
{
	const struct anycall *object = visit->object;
	const char *reason = find_reason(object->log);
	int length = MIN(strcspn(reason, "\n"), 300);

	if (visit->link_error)
		return anycall_fail(-EPROTO, object->name, "%s",
				    anycall_explain(ANYCALL_STEP_LINK, visit->link_error));
	if (visit->program && length)
		return anycall_fail(-EACCES, object->name,
				    "the verifier rejected \"%.100s\" (%.*s): read its log",
				    visit->program, length, reason);
	if (error == -EPERM || error == -ENOMEM || error == -EMFILE || error == -ENFILE)
		return anycall_fail(error, object->name, "%s",
				    anycall_explain(ANYCALL_STEP_LOAD, error));
	return anycall_fail_corrupt(object,
				    visit->warning[0] ? visit->warning : "libbpf cannot load it");
}

static int verify(struct anycall *object, int btf_fd)
{
	struct anycall_visit visit = { .object = object, .fd_array[ANYCALL_BTF_SLOT] = btf_fd };
	int error = anycall_visit_begin(&visit);

	if (error)
		return error;
	error = bpf_object__load(object->bpf);
	anycall_visit_end();
	return error ? fail_load(&visit, error) : 0;
}

/* A fresh session numbers programs as anycall_find() does. */
static int attach(struct anycall *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object->bpf) {
		int index = anycall_device_attach(&object->device, bpf_program__fd(program));

		if (index < 0)
			return anycall_fail(index, object->name,
					    "the module refused \"%.100s\": %s",
					    bpf_program__name(program),
					    anycall_explain(ANYCALL_STEP_ATTACH, index));
	}
	return 0;
}

static int load_into_session(struct anycall *object)
{
	int btf_fd = anycall_device_btf(&object->device);
	int error;

	if (btf_fd < 0)
		return fail_session(ANYCALL_STEP_BTF, btf_fd);
	object->state = ANYCALL_REJECTED;
	/* Programs hold the window's address as a constant, so it must be known by now. */
	error = anycall_window_reserve(&object->window);
	if (error)
		anycall_fail(error, object->name,
			     "no address space is left for the window: raise \"ulimit -v\"");
	else
		error = verify(object, btf_fd) ?: attach(object);
	close(btf_fd);
	return error;
}

int anycall_load(struct anycall *object)
{
	int error;

	if (object->state != ANYCALL_OPENED)
		return anycall_fail(-EALREADY, object->name,
				    "has been through anycall_load() before: open it again");
	error = anycall_device_open(&object->device);
	if (error)
		return fail_session(ANYCALL_STEP_OPEN, error);
	error = load_into_session(object);
	if (error) {
		anycall_device_close(&object->device);
		return error;
	}
	object->state = ANYCALL_LOADED;
	anycall_start_stats();
	return 0;
}

const char *anycall_verifier_log(const struct anycall *object)
{
	return object->state == ANYCALL_REJECTED ? object->log : "";
}
