// SPDX-License-Identifier: MIT
/*
 * Usage: sequence syscall|libc SEED CALLS [ACTION INDEX]
 *
 * Makes random calls from a marked function, in batches that each start from the same scene.
 * Writes a struct outcome for each call, and one after each batch for what that left behind.
 * The calls depend on the seed alone, so every engine must write the same bytes.
 *
 * The actions concern the outcome of that index. "show" prints its call's arguments. "result",
 * "errno", "memory" and "files" spoil that part of it, to test the comparison.
 */
#include <anycall.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include <anycall/abi.h>

#include "arguments.h"
#include "scene.h"

#define BATCH 400
/* Shows whether a call that succeeds leaves errno alone. */
#define ERRNO_BEFORE 999

/* The compiler treats each of these differently. */
enum route {
	CONSTANT_NUMBER,
	VARIABLE_NUMBER,
	LIBC_FUNCTION,
	LEFT_BEHIND
};

struct row {
	const char *name;
	long number; /* -1 without a system call of that name */
	bool in_libc;
	int kinds[7];
};

struct outcome {
	uint16_t row; /* its line in calls.def */
	uint8_t route;
	uint8_t kernel_calls; /* that the kernel engine should have made for it */
	uint16_t error;
	uint16_t signals;
	int64_t result;
	uint64_t digest;
};

struct step {
	long number;
	long arguments[6];
	enum {
		MAKES_NOTHING,
		MAKES_SOCKET,
		MAKES_PIPE
	} makes;
	unsigned int first_piece, end_piece;
};

#define BOTH(name, ...) [__LINE__] = { #name, __NR_##name, true, { __VA_ARGS__ } },
#define RAW(name, ...) [__LINE__] = { #name, __NR_##name, false, { __VA_ARGS__ } },
#define LIBC(name, ...) [__LINE__] = { #name, -1, true, { __VA_ARGS__ } },
static const struct row rows[] = {
#include "calls.def"
};
#undef BOTH
#undef RAW
#undef LIBC

static long call_by_constant(int row, const long *a)
{
	switch (row) {
#define RAW(name, ...) \
	case __LINE__: \
		return syscall(__NR_##name, a[0], a[1], a[2], a[3], a[4], a[5]);
#define BOTH RAW
#define LIBC(name, ...)
#include "calls.def"
#undef BOTH
#undef RAW
#undef LIBC
	}
	return 0;
}

/* Each argument as a pointer or a number, which the function's prototype then converts. */
#define AS(kind, i) __builtin_choose_expr((kind) > FIRST_POINTER, (void *)a[i], a[i])
#define FROM5(kind) AS(kind, 5)
#define FROM4(kind, ...) AS(kind, 4) __VA_OPT__(, FROM5(__VA_ARGS__))
#define FROM3(kind, ...) AS(kind, 3) __VA_OPT__(, FROM4(__VA_ARGS__))
#define FROM2(kind, ...) AS(kind, 2) __VA_OPT__(, FROM3(__VA_ARGS__))
#define FROM1(kind, ...) AS(kind, 1) __VA_OPT__(, FROM2(__VA_ARGS__))
#define FROM0(kind, ...) AS(kind, 0) __VA_OPT__(, FROM1(__VA_ARGS__))

static long call_libc(int row, const long *a)
{
	switch (row) {
#define LIBC(name, ...) \
	case __LINE__:  \
		return name(__VA_OPT__(FROM0(__VA_ARGS__)));
#define BOTH LIBC
#define RAW(name, ...)
#include "calls.def"
	}
	return 0;
}

static void unblock(int fd, struct outcome *outcome)
{
	ioctl(fd, FIONBIO, &(int){ 1 });
	outcome->kernel_calls++;
}

ANYCALL static void run(const struct step *step, struct outcome *outcome, int count)
{
	for (; count; count--, step++, outcome++) {
		const long *a = step->arguments;

		errno = ERRNO_BEFORE;
		if (outcome->route == CONSTANT_NUMBER)
			outcome->result = call_by_constant(outcome->row, a);
		else if (outcome->route == VARIABLE_NUMBER)
			outcome->result = syscall(step->number, a[0], a[1], a[2], a[3], a[4], a[5]);
		else
			outcome->result = call_libc(outcome->row, a);
		outcome->error = errno;
		outcome->signals = signals_handled;

		if (step->makes == MAKES_SOCKET && outcome->result >= 0)
			unblock(outcome->result, outcome);
		if (step->makes == MAKES_PIPE && a[0] && !outcome->result) {
			unblock(((const int *)a[0])[0], outcome);
			unblock(((const int *)a[0])[1], outcome);
		}
	}
}

static void plan(struct step *step, struct outcome *outcome, bool libc)
{
	const struct row *row;

	do
		row = &rows[below(sizeof(rows) / sizeof(*row))];
	while (!row->name || (libc ? !row->in_libc : row->number < 0));

	*step = (struct step){ .number = row->number, .first_piece = next_piece() };
	*outcome = (struct outcome){ .row = row - rows, .kernel_calls = 1 };
	outcome->route = libc ? LIBC_FUNCTION : below(2);
	for (int i = 0; row->kinds[i]; i++) {
		int kind = row->kinds[i] & KIND_MASK;

		step->arguments[i] = draw(row->kinds[i], i ? step->arguments[i - 1] : 0, libc);
		if ((kind == SIGNAL_MASK || kind == MASK_AND_SIZE) && step->arguments[i])
			outcome->kernel_calls = 0;
	}
	step->end_piece = next_piece();
	if (row->number == __NR_accept)
		step->makes = MAKES_SOCKET;
	else if (row->number == __NR_pipe)
		step->makes = MAKES_PIPE;
}

static void act(const char *action, const struct step *step, struct outcome *outcome)
{
	const long *a = step->arguments;

	if (!strcmp(action, "show")) {
		dprintf(FD_ERRORS, "%s(%#lx, %#lx, %#lx, %#lx, %#lx, %#lx)\n",
			rows[outcome->row].name, a[0], a[1], a[2], a[3], a[4], a[5]);
	} else if (!strcmp(action, "result")) {
		outcome->result++;
	} else if (!strcmp(action, "errno")) {
		outcome->error++;
	} else if (!strcmp(action, "memory")) {
		spoil_piece(step->first_piece, step->end_piece);
	} else if (pwrite(FD_FILE, "?", 1, 0) != 1 || pwrite(FD_OTHER_FILE, "?", 1, 0) != 1) {
		dprintf(FD_ERRORS, "the batch has closed the files to spoil\n");
	}
}

static void run_batch(int count, bool libc, const char *action, long index)
{
	static struct outcome outcomes[BATCH + 1];
	static struct step steps[BATCH];

	arguments_reset();
	for (int i = 0; i < count; i++)
		plan(&steps[i], &outcomes[i], libc);
	scene_set(below(3));
	run(steps, outcomes, count);
	if (index >= 0 && index < count)
		act(action, &steps[index], &outcomes[index]);

	for (int i = 0; i < count; i++) {
		bool tells_time = steps[i].number == __NR_time || steps[i].number == __NR_times;

		if (tells_time && outcomes[i].result != -1)
			outcomes[i].result = 0;
		outcomes[i].digest = digest_pieces(steps[i].first_piece, steps[i].end_piece);
	}
	outcomes[count] = (struct outcome){ .route = LEFT_BEHIND, .digest = scene_clear() };
	if (write(FD_OUTPUT, outcomes, (count + 1) * sizeof(*outcomes)) < 0)
		exit(1);
}

int main(int argc, char **argv)
{
	long index = argc == 6 ? atol(argv[5]) : -1;

	if (argc != 4 && argc != 6)
		errx(2, "usage: sequence syscall|libc SEED CALLS [ACTION INDEX]");
	if (getpid() != 1 || access(ANYCALL_DEVICE, F_OK))
		errx(2, "run this in a guest, under \"unshare --pid --fork --mount\"");
	arguments_init(strtoull(argv[2], NULL, 0));
	/* The load needs the device and spare descriptors, which the scene lacks. */
	run(NULL, NULL, 0);
	scene_enter();
	for (long left = atol(argv[3]); left > 0; left -= BATCH, index -= BATCH + 1)
		run_batch(left < BATCH ? left : BATCH, !strcmp(argv[1], "libc"), argv[4], index);
	scene_leave();
	return 0;
}
