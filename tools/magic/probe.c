// SPDX-License-Identifier: MIT
/*
 * Opens, reads and compares files.
 *
 * Only regular files may be opened: merely opening a device can rewind a tape or arm a
 * watchdog. Since Linux 7.2, openat2() can refuse all others. Before that, a directory entry
 * tells the type for free, unless something is mounted on it, and openat2() can refuse just
 * that case. What remains is examined with stat first, which costs a fifth more.
 *
 * Each step is a small loop over a row of files, which the kernel engine runs without a break.
 */
#include "probe.h"

#include <anycall.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "../walk/scan.h"
#include "job.h"

#ifndef OPENAT2_REGULAR
#define OPENAT2_REGULAR (1ULL << 32)
#endif

/* Should a FIFO take the file's place, this does not block, and pread() refuses it. */
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* A result beside descriptors, indexes and negative errnos. */
#define NO_MATCH (-4096)

/* A row of files in one directory. */
struct files {
	int count;
	int dirfd;
	size_t skip; /* the part of each name that dirfd stands for */
	bool named; /* by the user, so a link is followed. Otherwise a listing has said DT_REG. */
	const struct dirent64 *entries[ROW_RECORDS];
	int fds[ROW_RECORDS];
};

static const char *name_of(const struct files *files, int i)
{
	return files->entries[i]->d_name + files->skip;
}

static int open_examined(int dirfd, const char *name, bool follow)
{
	struct stat st;
	int fd;

	if (fstatat(dirfd, name, &st, follow ? 0 : AT_SYMLINK_NOFOLLOW))
		return -errno;
	if (!S_ISREG(st.st_mode))
		return NO_MATCH;
	fd = openat(dirfd, name, OPEN_FLAGS | (follow ? 0 : O_NOFOLLOW));
	return fd < 0 ? -errno : fd;
}

static void close_parent(struct probe *probe)
{
	if (probe->parent_fd >= 0)
		close(probe->parent_fd);
	probe->parent_fd = -1;
}

/* Lists mostly name one directory's files in a row, so its path is resolved only once. */
static void use_parent(struct probe *probe, char *path, struct files *files)
{
	const struct dirent64 *root = files->entries[0];
	uint64_t number = root->d_ino;
	size_t length = root->d_off;

	if (!length)
		return;
	if (probe->parent_fd < 0 || probe->parent_number != number) {
		close_parent(probe);
		*(char *)mempcpy(path, root->d_name, length) = '\0';
		probe->parent_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		probe->parent_number = number;
	}
	if (probe->parent_fd >= 0) {
		files->dirfd = probe->parent_fd;
		files->skip = length;
	}
}

/* Opens files with one call each, until that fails. Returns their number. */
static int open_directly(struct probe *probe, struct files *files)
{
	struct open_how how = { .flags = OPEN_FLAGS | (files->named ? 0 : O_NOFOLLOW) };
	int i;

	if (!probe->foreign_files)
		how.flags |= O_NOATIME;
	if (probe->openat2 == OPENAT2_KNOWS_REGULAR)
		how.flags |= OPENAT2_REGULAR;
	else if (probe->openat2 == OPENAT2_PLAIN && !files->named)
		how.resolve = RESOLVE_NO_XDEV;
	else
		return 0;

	for (i = 0; i < files->count; i++) {
		files->fds[i] =
			syscall(SYS_openat2, files->dirfd, name_of(files, i), &how, sizeof(how));
		if (files->fds[i] < 0)
			break;
	}
	if (i == files->count)
		return i;
	if (errno == EPERM)
		probe->foreign_files = true;
	else if (errno == EINVAL)
		probe->openat2 = OPENAT2_PLAIN;
	else if (errno == ENOSYS)
		probe->openat2 = OPENAT2_MISSING;
	return i;
}

/* Files in /proc can return less than they have. The buffer holds done bytes already. */
static ssize_t read_fully(int fd, char *buffer, size_t length, int64_t offset, size_t done)
{
	while (done < length) {
		ssize_t size = pread(fd, buffer + done, length - done, offset + done);

		if (!size)
			break;
		if (size > 0)
			done += size;
		else if (errno != EINTR)
			return -errno;
	}
	return done;
}

/* /proc reports 0 bytes and /sys a page, whatever the file holds. */
static int64_t true_size(int fd, char *buffer, size_t buffer_size)
{
	struct stat st;
	int64_t total = 0;

	if (fstat(fd, &st))
		return -errno;
	if (st.st_size && (st.st_blocks || st.st_size != 4096))
		return st.st_size;
	while (total <= MAX_UNSIZED_FILE) {
		ssize_t size = read_fully(fd, buffer, buffer_size, total, 0);

		if (size < (ssize_t)buffer_size)
			return size < 0 ? size : total + size;
		total += size;
	}
	return -EFBIG;
}

static ssize_t read_for(const struct probe *probe, char *buffer, int fd, const struct test *test,
			size_t done)
{
	int64_t offset = test->read_offset;

	if (offset < 0) {
		int64_t size = true_size(fd, buffer, probe->buffer_size);

		if (size < 0)
			return size;
		offset += size;
		if (offset < 0)
			return 0;
	}
	return read_fully(fd, buffer, test->read_length, offset, done);
}

/* memcmp(), without the code that the kernel engine would make of it for long strings. */
static bool equal(const char *a, const char *b, size_t length)
{
	KEEP_ROLLED
	for (size_t i = 0; i < length; i++)
		if (a[i] != b[i])
			return false;
	return true;
}

/* The buffer holds what the screen has read: screened bytes. */
static int search(const struct probe *probe, struct probe_job *job, int fd, size_t screened)
{
	char *base = (char *)job, *buffer = base + probe->buffer;
	ssize_t size = 0;

	for (uint32_t i = 0; i < probe->count; i++) {
		const struct test *test = &job->tests[i];

		if (!test->shares_read)
			size = read_for(probe, buffer, fd, test, screened);
		if (size < 0)
			return size;
		if (test->position + test->length <= size &&
		    equal(buffer + test->position, base + test->bytes, test->length))
			return i;
	}
	return NO_MATCH;
}

/* Returns the first file from number i on that may match, and sets how much was read of it. */
static int screen(const struct probe *probe, char *buffer, const struct files *files, int i,
		  size_t *screened)
{
	*screened = 0;
	if (!probe->screen.length)
		return i;
	for (; i < files->count && files->fds[i] >= 0; i++) {
		ssize_t size =
			pread(files->fds[i], buffer, probe->screen.length, probe->screen.offset);
		uint64_t word;

		memcpy(&word, buffer, sizeof(word));
		if (size && (size != probe->screen.length ||
			     (word & probe->screen.mask) == probe->screen.word)) {
			*screened = size < 0 ? 0 : size;
			break;
		}
	}
	return i;
}

/* Descriptors tend to be consecutive, and one call closes such a run. */
static void close_all(const int *fds, int count)
{
	for (int i = 0, run; i < count; i += run) {
		int first = fds[i];

		run = 1;
		if (first < 0)
			continue;
		KEEP_ROLLED
		while (i + run < count && fds[i + run] == first + run)
			run++;
		if (run < 2 || syscall(SYS_close_range, first, first + run - 1, 0))
			for (int fd = first; fd < first + run; fd++)
				close(fd);
	}
}

static void gather(struct batch *batch, const struct dirent64 *entry, struct files *files)
{
	int limit = batch->scan.spare_fds < ROW_RECORDS ? batch->scan.spare_fds + 1 : ROW_RECORDS;
	struct row row = row_begin(batch, entry), ahead = row;
	bool named = !batch_top(batch)->depth;
	uint64_t parent = entry->d_ino;
	int count = 0;

	KEEP_ROLLED
	do {
		row = ahead;
		files->entries[count++] = entry;
	} while (count < limit && (entry = row_next(&ahead)) && (!named || entry->d_ino == parent));
	row_end(batch, &row);
	files->count = count;
	files->dirfd = batch_top(batch)->fd;
	files->skip = 0;
	files->named = named;
}

/* Opens a row of files, then reads them all: kinder to the CPU's caches than taking turns. */
static void probe_row(struct batch *batch, struct probe *probe, struct probe_job *job,
		      const struct dirent64 *entry)
{
	char *buffer = (char *)job + probe->buffer;
	struct files files;
	size_t screened;

	gather(batch, entry, &files);
	if (files.named)
		use_parent(probe, job->parent, &files);
	for (int i = open_directly(probe, &files); i < files.count; i++)
		files.fds[i] = open_examined(files.dirfd, name_of(&files, i), files.named);

	for (int i = 0; (i = screen(probe, buffer, &files, i, &screened)) < files.count; i++) {
		int fd = files.fds[i], result = fd < 0 ? fd : search(probe, job, fd, screened);

		if (result != NO_MATCH)
			batch_record(batch, result < 0 ? RECORD_NO_READ : RECORD_FILE,
				     files.entries[i], abs(result));
	}
	close_all(files.fds, files.count);
}

static bool is_regular(struct batch *batch, const struct dirent64 *entry)
{
	const struct frame *frame = batch_top(batch);
	int flags = scan_stat_flags(&batch->scan, frame->depth);
	unsigned char type = entry->d_type;

	if (type != DT_UNKNOWN && type != DT_DIR)
		return type == DT_REG;
	return batch_found_file(batch, entry,
				fstatat(frame->fd, entry->d_name, &batch->st, flags)) &&
	       S_ISREG(batch->st.st_mode);
}

ANYCALL void probe_batch(struct scan *scan, void *argument)
{
	struct probe_job *job = argument;
	const struct dirent64 *entry;
	struct batch batch;
	struct probe probe;

	batch_begin(&batch, scan);
	copy_whole(&probe, &job->probe, sizeof(probe));
	while ((entry = batch_next(&batch)))
		if (is_regular(&batch, entry))
			probe_row(&batch, &probe, job, entry);
	close_parent(&probe);
	job->probe.openat2 = probe.openat2;
	batch_end(&batch, scan);
}
