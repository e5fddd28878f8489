// SPDX-License-Identifier: MIT
/*
 * The peers of anycall-magic on a list: the user-space variants that the AnyCall paper
 * describes, and one with linked io_uring requests. Each prints the files, named on standard
 * input, that start with PATTERN. Like the paper's, they trust the list to name regular files.
 */
#include <fcntl.h>
#include <liburing.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BURST 1024 /* the paper's best size for sys-burst */
#define MAX_PATTERN 64

static const char *pattern;
static size_t pattern_length;
static char *paths[BURST];
static size_t capacities[BURST];
static struct io_uring ring;

static int read_paths(int limit)
{
	int count = 0;
	ssize_t length;

	while (count < limit && (length = getline(&paths[count], &capacities[count], stdin)) > 0) {
		if (paths[count][length - 1] == '\n')
			paths[count][length - 1] = '\0';
		count++;
	}
	return count;
}

static void compare(int index, const char *bytes, ssize_t length)
{
	if (length == (ssize_t)pattern_length && !memcmp(bytes, pattern, pattern_length))
		puts(paths[index]);
}

static void with_system_calls(int count)
{
	char bytes[MAX_PATTERN];

	for (int i = 0; i < count; i++) {
		int fd = open(paths[i], O_RDONLY);

		if (fd < 0)
			continue;
		lseek(fd, 0, SEEK_SET);
		compare(i, bytes, read(fd, bytes, pattern_length));
		close(fd);
	}
}

static void with_stdio(int count)
{
	char bytes[MAX_PATTERN];

	for (int i = 0; i < count; i++) {
		FILE *file = fopen(paths[i], "r");

		if (!file)
			continue;
		fseek(file, 0, SEEK_SET);
		compare(i, bytes, fread(bytes, 1, pattern_length, file));
		fclose(file);
	}
}

/*
 * An open and a read are linked through a registered slot, and one entry runs all chains. Each has
 * one completion: the read's, or the failed open's. The next open into a slot closes its file.
 */
static void with_io_uring(int count)
{
	static char bytes[BURST][MAX_PATTERN];
	struct io_uring_cqe *cqe;
	struct io_uring_sqe *sqe;
	unsigned int head, seen = 0;

	for (int i = 0; i < count; i++) {
		sqe = io_uring_get_sqe(&ring);
		io_uring_prep_openat_direct(sqe, AT_FDCWD, paths[i], O_RDONLY | O_NONBLOCK, 0, i);
		sqe->flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS;
		sqe->user_data = i;
		sqe = io_uring_get_sqe(&ring);
		io_uring_prep_read(sqe, i, bytes[i], pattern_length, 0);
		sqe->flags = IOSQE_FIXED_FILE;
		sqe->user_data = i;
	}
	io_uring_submit_and_wait(&ring, count);
	io_uring_for_each_cqe(&ring, head, cqe)
	{
		compare(cqe->user_data, bytes[cqe->user_data], cqe->res);
		seen++;
	}
	io_uring_cq_advance(&ring, seen);
}

static void set_up_ring(int chains)
{
	int error = io_uring_queue_init(2 * chains, &ring,
					IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

	if (!error)
		error = io_uring_register_files_sparse(&ring, chains);
	if (error) {
		fprintf(stderr, "list-peer: io_uring is unavailable: %s\n", strerror(-error));
		exit(2);
	}
}

static const struct variant {
	const char *name;
	void (*check)(int count);
	int burst;
} variants[] = {
	{ "libc", with_stdio, 1 },
	{ "sys", with_system_calls, 1 },
	{ "sys-burst", with_system_calls, BURST },
	{ "uring-16", with_io_uring, 16 },
	{ "uring-64", with_io_uring, 64 },
	{ "uring-512", with_io_uring, 512 },
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct variant *variant = variants;
	int count;

	while (argc == 3 && variant->name && strcmp(variant->name, argv[1]) != 0)
		variant++;
	if (argc != 3 || !variant->name || strlen(argv[2]) > MAX_PATTERN) {
		fputs("usage: list-peer libc|sys|sys-burst|uring-{16,64,512} PATTERN <LIST\n",
		      stderr);
		return 2;
	}
	pattern = argv[2];
	pattern_length = strlen(pattern);
	if (variant->check == with_io_uring)
		set_up_ring(variant->burst);
	while ((count = read_paths(variant->burst)))
		variant->check(count);
	return 0;
}
