// SPDX-License-Identifier: MIT
#include "listing.h"

#include <anycall.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statfs.h>

/* GNU du's order follows from these: it reads this many entries at a time, ... */
#define SEGMENT_ENTRIES 100000
/* ... and sorts them by inode number if there are more than this many. */
#define SORT_THRESHOLD 10000

_Static_assert(SHORT_LISTING / SHORTEST_ENTRY <= SORT_THRESHOLD, "a batch cannot sort");

/* Memory that the kernel engine reaches directly is pinned, so large blocks do without. */
#define MAX_DIRECT_SIZE (128 * 1024)

void *names_new(size_t size)
{
	return must(size <= MAX_DIRECT_SIZE ? anycall_malloc(size) : malloc(size));
}

void names_free(void *block, size_t size)
{
	if (size <= MAX_DIRECT_SIZE)
		anycall_free(block);
	else
		free(block);
}

static void *names_double(void *block, size_t size)
{
	void *larger;

	if (size > MAX_DIRECT_SIZE)
		return must(realloc(block, 2 * size));
	larger = memcpy(names_new(2 * size), block, size);
	names_free(block, size);
	return larger;
}

static void filter(struct task *task)
{
	struct scan *scan = &task->scan;
	struct frame *frame = task->top;
	struct dirent64 *entry;

	if (frame != task->frames) {
		text_join(&task->path, frame[-1].path_length,
			  scan_entry(scan, frame->entry)->d_name);
		frame->path_length = task->path.length;
	}
	for (size_t position = frame->next; position < frame->end; position += entry->d_reclen) {
		entry = scan_entry(scan, position);
		if (entry->d_type == DT_DROPPED)
			continue;
		text_join(&task->path, frame->path_length, entry->d_name);
		if (task->options->excluded(task->options->filter, task->path.data,
					    task->path.length))
			entry->d_type = DT_DROPPED;
	}
}

/* Inode order saves seeks on a disk. The exceptions are GNU du's, whose order we keep. */
static bool worth_sorting(const struct task *task)
{
	struct statfs fs;

	if (task->scan.rules.follow == FOLLOW_ALL || fstatfs(task->top->fd, &fs))
		return true;
	return fs.f_type != TMPFS_MAGIC && fs.f_type != NFS_SUPER_MAGIC &&
	       fs.f_type != CIFS_SUPER_MAGIC;
}

static int by_inode(const void *left, const void *right)
{
	const struct dirent64 *a = *(const struct dirent64 *const *)left;
	const struct dirent64 *b = *(const struct dirent64 *const *)right;

	if (a->d_ino != b->d_ino)
		return a->d_ino < b->d_ino ? -1 : 1;
	return (a > b) - (a < b);
}

static void sort(struct scan *scan, struct frame *frame, size_t capacity)
{
	const struct dirent64 **entries = must(calloc(capacity, sizeof(void *)));
	char *sorted = must(malloc(frame->end - frame->next));
	const struct dirent64 *entry;
	size_t count = 0, size = 0;

	for (size_t position = frame->next; position < frame->end; position += entry->d_reclen) {
		entry = scan_entry(scan, position);
		if (entry->d_type != DT_DROPPED)
			entries[count++] = entry;
	}
	qsort(entries, count, sizeof(void *), by_inode);
	for (size_t i = 0; i < count; i++) {
		memcpy(sorted + size, entries[i], entries[i]->d_reclen);
		size += entries[i]->d_reclen;
	}
	memcpy(scan->names + frame->next, sorted, size);
	frame->end = frame->next + size;
	free(sorted);
	free(entries);
}

void record_failure(struct task *task, const struct dirent64 *entry, int error)
{
	struct scan *scan = &task->scan;

	scan->recorded += record_write((struct record *)(scan->records + scan->recorded),
				       entry ? RECORD_NO_ACCESS : RECORD_NO_LISTING,
				       task->top->depth, entry, error);
}

/* Counts the entries from position on into the segment, and ends it when it is full. */
static void count_entries(struct scan *scan, struct frame *frame, size_t position, size_t *count)
{
	while (position < frame->end) {
		struct dirent64 *entry = scan_entry(scan, position);

		position += entry->d_reclen;
		frame->resume = entry->d_off;
		if (entry_head(entry).is_dot_or_dot_dot) {
			entry->d_type = DT_DROPPED;
		} else if (++*count == SEGMENT_ENTRIES) {
			frame->end = position;
			frame->listing = LISTING_MORE;
		}
		if (ends_directory(entry))
			frame->listing = LISTING_DONE;
	}
}

void finish_segment(struct task *task, int error)
{
	struct scan *scan = &task->scan;
	struct frame *frame = task->top;
	size_t count = 0;

	count_entries(scan, frame, frame->start, &count);
	while (!error && frame->listing == LISTING_READING) {
		size_t end = frame->end;
		ssize_t size;

		if (scan->names_size - end < MIN_LISTING_ROOM) {
			scan->names = names_double(scan->names, scan->names_size);
			scan->names_size *= 2;
		}
		size = getdents64(frame->fd, scan->names + end, scan->names_size - end);
		if (size <= 0) {
			error = size ? errno : 0;
			break;
		}
		frame->end += size;
		count_entries(scan, frame, end, &count);
	}
	if (frame->listing == LISTING_READING)
		frame->listing = LISTING_DONE;
	/* ENOENT: removed while open, so it is empty. */
	if (error && error != ENOENT)
		record_failure(task, NULL, error);
	if (scan->filtered)
		filter(task);
	if (count > SORT_THRESHOLD && worth_sorting(task))
		sort(scan, frame, count);
}

void read_segment(struct task *task)
{
	struct frame *frame = task->top;
	bool lost = frame->resume && lseek(frame->fd, frame->resume, SEEK_SET) == -1;

	frame->listing = LISTING_READING;
	frame->next = frame->end = frame->start;
	finish_segment(task, lost ? errno : 0);
}
