/* SPDX-License-Identifier: MIT */
/*
 * The part of the walk that makes system calls: a depth-first iterator, for use inside an
 * ANYCALL function.
 *
 * One call of that function is a batch. It crosses as many directories as it meets and
 * appends records to a buffer. Nothing here allocates, locks or calls back, since each would
 * leave the kernel. Where a step needs that, the batch ends with scan.need set, task.c does
 * the step, and the batch goes on. So it is with rare steps, since all code here must be
 * verified before it runs.
 *
 * The kernel engine tests every address that may lie outside the function's own variables.
 * That makes an access several times slower, and several times dearer to verify. So a batch
 * works on a local copy of its state, which it reaches by index and never by a stored pointer.
 */
#ifndef WALK_SCAN_H
#define WALK_SCAN_H

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "list.h"
#include "walk.h"

/* A batch visits about SLICES * SLICE_ENTRIES entries, and can be cut short after each slice. */
#define SLICE_ENTRIES 128
#define SLICES 32
#define BATCH_LEVELS 24
#define BATCH_RECORD_BYTES (96 * 1024)

/* The d_reclen of a name of up to four bytes. */
#define SHORTEST_ENTRY 24
#define MIN_LISTING_ROOM 4096
/* Too few entries to be sorted. task.c reads longer listings. */
#define SHORT_LISTING (200 * 1024)

/* A row is neighbouring entries that are handled in one step. They start within ROW_BYTES. */
#define ROW_BYTES 4096
#define ROW_RECORDS 16
#define MIN_RECORD_ROOM (ROW_RECORDS * sizeof(struct record) + ROW_BYTES + LIST_MAX_NAME + 32)
#define RECORDS_FULL (BATCH_RECORD_BYTES - MIN_RECORD_ROOM)

/* Before a loop that is too short to repay the verification of several copies. */
#ifdef __ANYCALL_CC__
#define KEEP_ROLLED _Pragma("nounroll")
#else
#define KEEP_ROLLED
#endif

#define DT_DROPPED 0xff /* the d_type of excluded entries */

enum listing {
	LISTING_DONE,
	LISTING_MORE, /* another segment follows the entries at hand */
	LISTING_READING, /* the segment at hand is incomplete */
};

enum need {
	NEED_NOTHING,
	NEED_FRAMES, /* the walk has left the levels that the batch knows, or its segment */
	NEED_LISTING, /* finish, filter or sort what was just read */
	NEED_COMPLAINT, /* record that an entry cannot be examined */
	NEED_VERDICT, /* wait for the visitor, which may well skip the top frame */
	NEED_REST, /* the batch is over */
};

/* A directory on the way down. Positions are offsets into the names. */
struct frame {
	int fd;
	uint32_t depth; /* of its entries */
	enum listing listing;
	size_t start, next, end;
	size_t entry; /* its own, among those of the frame before */
	size_t path_length; /* kept only for a filter */
	int64_t resume; /* the d_off at which the next segment starts */
	uint64_t dev, ino;
};

/* What a task lends to a batch. */
struct scan {
	char *names; /* a stack of struct dirent64, as the kernel wrote them */
	size_t names_size;
	int spare_fds; /* beyond the file at hand */

	struct walk_rules rules;
	bool filtered;
	bool doubt_roots; /* the visitor has skipped a root, so it may skip more */
	uint64_t root_dev;
	uint64_t unmarked_dev; /* the last that was seen not to mark the end of a listing */

	enum need need;
	int error; /* the errno behind the need, or 0 */
	const struct dirent64 *culprit; /* with NEED_COMPLAINT */
	int fuel; /* entries left in this slice */
	int slices;
	const atomic_bool *hungry; /* another thread waits for a share of the work */
	char *records;
	size_t recorded; /* bytes */

	/* The innermost frames, all open. Going down to frames[limit] ends the batch. */
	size_t top, limit;
	struct frame frames[BATCH_LEVELS];
};

/* A local variable of the ANYCALL function. */
struct batch {
	struct scan scan;
	struct stat st; /* of the entry at hand */
	const struct dirent64 *directory; /* stat has found it to be one, so it is entered next */
	size_t first_record;
	_Alignas(struct record) char records[BATCH_RECORD_BYTES];
};

/* One call of memcpy(). Given the size, a compiler would copy field by field. */
static inline void copy_whole(void *to, const void *from, size_t size)
{
	volatile size_t hidden = size;

	memcpy(to, from, hidden);
}

static inline void batch_begin(struct batch *batch, const struct scan *scan)
{
	copy_whole(&batch->scan, scan, sizeof(*scan));
	batch->directory = NULL;
	batch->first_record = batch->scan.recorded;
}

static inline void batch_end(const struct batch *batch, struct scan *scan)
{
	memcpy(batch->scan.records + batch->first_record, batch->records + batch->first_record,
	       batch->scan.recorded - batch->first_record);
	copy_whole(scan, &batch->scan, sizeof(*scan));
}

static inline struct frame *batch_top(struct batch *batch)
{
	return &batch->scan.frames[batch->scan.top];
}

static inline struct dirent64 *scan_entry(const struct scan *scan, size_t position)
{
	return (struct dirent64 *)(scan->names + position);
}

/* What one load tells about an entry: d_reclen, d_type and the start of d_name share a word. */
struct head {
	uint16_t length;
	uint8_t type;
	bool is_dot_or_dot_dot;
};

static inline struct head entry_head(const struct dirent64 *entry)
{
	uint64_t word;
	uint32_t name;

	memcpy(&word, (const char *)entry + offsetof(struct dirent64, d_reclen), sizeof(word));
	name = word >> 24;
	return (struct head){ word, word >> 16,
			      (name & 0xffff) == '.' || (name & 0xffffff) == ('.' << 8 | '.') };
}

/* ext4 marks its last entry, which saves the call that would return nothing. */
static inline bool ends_directory(const struct dirent64 *entry)
{
	return entry->d_off == INT64_MAX;
}

static inline bool scan_follows(const struct scan *scan, uint32_t depth)
{
	return scan->rules.follow == FOLLOW_ALL || (scan->rules.follow == FOLLOW_ROOTS && !depth);
}

static inline int scan_open_flags(const struct scan *scan, uint32_t depth)
{
	return O_RDONLY | O_DIRECTORY | O_CLOEXEC | (scan_follows(scan, depth) ? 0 : O_NOFOLLOW);
}

static inline int scan_stat_flags(const struct scan *scan, uint32_t depth)
{
	return scan_follows(scan, depth) ? 0 : AT_SYMLINK_NOFOLLOW;
}

/* Writes a record at the given place, nameless if entry is NULL. Returns its length. */
static inline size_t record_write(struct record *record, enum record_kind kind, uint32_t depth,
				  const struct dirent64 *entry, int64_t code)
{
	size_t length = sizeof(*record);

	if (entry) {
		size_t padded = entry->d_reclen - offsetof(struct dirent64, d_name);

		memcpy(record->name, entry->d_name, padded);
		length += (padded + 7) & ~7UL;
	}
	record->length = length;
	record->kind = kind;
	record->depth = depth;
	record->code = code;
	return length;
}

/* Appends a record about the top frame or an entry of it. */
static inline struct record *batch_record(struct batch *batch, enum record_kind kind,
					  const struct dirent64 *entry, int64_t code)
{
	struct record *record = (struct record *)(batch->records + batch->scan.recorded);

	batch->scan.recorded += record_write(record, kind, batch_top(batch)->depth, entry, code);
	return record;
}

/* Fills in a record from batch->st. */
static inline void batch_describe(const struct batch *batch, struct record *record)
{
	const struct stat *st = &batch->st;
	enum walk_clock clock = batch->scan.rules.clock;
	const struct timespec *time = clock == WALK_MTIME ? &st->st_mtim :
				      clock == WALK_ATIME ? &st->st_atim :
							    &st->st_ctim;

	record->linked = st->st_nlink > 1;
	record->dev = st->st_dev;
	record->ino = st->st_ino;
	record->usage = (struct usage){ st->st_blocks * 512UL, 1, time->tv_sec, time->tv_nsec };
	if (batch->scan.rules.apparent_size)
		record->usage.bytes =
			S_ISREG(st->st_mode) || S_ISLNK(st->st_mode) ? st->st_size : 0;
}

static inline const struct dirent64 *last_entry(const char *next, const char *end)
{
	const struct dirent64 *entry;

	KEEP_ROLLED
	do {
		entry = (const struct dirent64 *)next;
		next += entry->d_reclen;
	} while (next < end);
	return entry;
}

/* Reads a directory that has just been opened. Returns false if some is left to read. */
static inline bool scan_list(struct scan *scan, struct frame *frame)
{
	size_t limit = frame->start + SHORT_LISTING;

	if (limit > scan->names_size)
		limit = scan->names_size;
	frame->listing = LISTING_READING;
	while (limit - frame->end >= MIN_LISTING_ROOM) {
		char *next = scan->names + frame->end;
		ssize_t size = getdents64(frame->fd, next, limit - frame->end);

		if (size < 0) {
			scan->error = errno;
			return false;
		}
		frame->end += size;
		if (!size)
			scan->unmarked_dev = frame->dev;
		/* Looking for a mark takes a step for each entry. */
		if (!size || (frame->dev != scan->unmarked_dev &&
			      ends_directory(last_entry(next, next + size)))) {
			frame->listing = LISTING_DONE;
			return true;
		}
	}
	return false;
}

/* Most file systems list "." and ".." first, where they need not cost a turn of batch_next(). */
static inline void skip_dots(const struct scan *scan, struct frame *frame)
{
	const size_t length = SHORTEST_ENTRY;

	if (frame->end - frame->start >= 2 * length &&
	    entry_head(scan_entry(scan, frame->start)).is_dot_or_dot_dot &&
	    entry_head(scan_entry(scan, frame->start + length)).is_dot_or_dot_dot)
		frame->next += 2 * length;
}

/* Makes the directory that is open as fd, and that batch->st describes, the top frame. */
static inline void batch_push(struct batch *batch, const struct dirent64 *entry, int fd, bool link)
{
	struct scan *scan = &batch->scan;
	struct frame *parent = batch_top(batch), *frame = parent + 1;

	if (!parent->depth)
		scan->root_dev = batch->st.st_dev;
	frame->fd = fd;
	frame->depth = parent->depth + 1;
	frame->listing = LISTING_MORE;
	frame->start = frame->next = frame->end = parent->end;
	frame->entry = (const char *)entry - scan->names;
	frame->resume = 0;
	frame->dev = batch->st.st_dev;
	frame->ino = batch->st.st_ino;
	scan->top++;

	/* Links can lead to one directory in exponentially many ways: do not run ahead there. */
	if (parent->depth ? link : scan->doubt_roots)
		scan->need = NEED_VERDICT;
	else if (!scan_list(scan, frame) || scan->filtered)
		scan->need = NEED_LISTING;
	else if (scan->top == scan->limit)
		scan->need = NEED_FRAMES;
	else
		skip_dots(scan, frame);
}

/* Returns false if the entry cannot be opened as a directory, and has yet to be examined. */
static inline bool batch_enter(struct batch *batch, const struct dirent64 *entry, bool examined)
{
	const struct frame *parent = batch_top(batch);
	int fd = openat(parent->fd, entry->d_name, scan_open_flags(&batch->scan, parent->depth));
	int error = fd < 0 || fstat(fd, &batch->st) ? errno : 0;

	if (error && fd >= 0)
		close(fd);
	if (error && !examined)
		return false;
	batch_describe(batch, batch_record(batch, RECORD_DIRECTORY, entry, 0));
	if (error)
		batch_record(batch, RECORD_NO_LISTING, NULL, error)->depth++;
	else
		batch_push(batch, entry, fd,
			   batch->scan.rules.follow == FOLLOW_ALL && entry->d_type != DT_DIR);
	return true;
}

static inline void batch_leave(struct batch *batch)
{
	const struct frame *frame = batch_top(batch);

	if (!batch->scan.top || frame->listing != LISTING_DONE) {
		batch->scan.need = NEED_FRAMES;
		return;
	}
	close(frame->fd);
	batch->scan.top--;
}

static inline bool scan_goes_on(struct scan *scan)
{
	if (scan->need)
		return false;
	if (scan->recorded <= RECORDS_FULL) {
		if (--scan->fuel >= 0)
			return true;
		scan->fuel = SLICE_ENTRIES;
		if (--scan->slices > 0 && !atomic_load_explicit(scan->hungry, memory_order_relaxed))
			return true;
	}
	scan->need = NEED_REST;
	return false;
}

/*
 * Returns the next entry that is not known to be a directory, or NULL at the end of the batch.
 * The entry lies in the top frame. Unless its d_type says enough, the caller is to stat it
 * into batch->st and call batch_found_file(). It may write ROW_RECORDS records about the row
 * that starts with the entry.
 */
static inline const struct dirent64 *batch_next(struct batch *batch)
{
	struct scan *scan = &batch->scan;

	while (batch->directory || scan_goes_on(scan)) {
		const struct dirent64 *entry = batch->directory;
		struct frame *frame = batch_top(batch);
		bool examined = entry;

		batch->directory = NULL;
		if (!examined) {
			struct head head;

			if (frame->next == frame->end) {
				batch_leave(batch);
				continue;
			}
			entry = scan_entry(scan, frame->next);
			head = entry_head(entry);
			frame->next += head.length;
			if (head.type == DT_DROPPED || (head.is_dot_or_dot_dot && frame->depth))
				continue;
			/* Opening first saves a lookup, but would trigger an automount. */
			if (head.type != DT_DIR || scan->rules.one_file_system)
				return entry;
		}
		if (!batch_enter(batch, entry, examined))
			return entry;
	}
	return NULL;
}

static inline bool batch_is_foreign(struct batch *batch)
{
	return batch->scan.rules.one_file_system && batch_top(batch)->depth &&
	       batch->st.st_dev != batch->scan.root_dev;
}

/* Takes the result of an entry's fstatat(). Deals with all but files, for which it is true. */
static inline bool batch_found_file(struct batch *batch, const struct dirent64 *entry, int result)
{
	if (result) {
		batch->scan.need = NEED_COMPLAINT;
		batch->scan.error = errno;
		batch->scan.culprit = entry;
		return false;
	}
	if (!S_ISDIR(batch->st.st_mode))
		return true;
	if (!batch_is_foreign(batch))
		batch->directory = entry;
	return false;
}

/* The regular files that directly follow the entry that batch_next() has just returned. */
struct row {
	const char *next, *end;
	int taken;
};

static inline struct row row_begin(struct batch *batch, const struct dirent64 *first)
{
	const struct frame *frame = batch_top(batch);
	const char *names = batch->scan.names;
	size_t end = (const char *)first - names + ROW_BYTES;

	return (struct row){ names + frame->next, names + (end < frame->end ? end : frame->end),
			     0 };
}

static inline const struct dirent64 *row_next(struct row *row)
{
	const struct dirent64 *entry = (const struct dirent64 *)row->next;
	struct head head;

	if (row->next >= row->end)
		return NULL;
	head = entry_head(entry);
	if (head.type != DT_REG)
		return NULL;
	row->next += head.length;
	row->taken++;
	return entry;
}

static inline void row_end(struct batch *batch, const struct row *row)
{
	batch_top(batch)->next = row->next - batch->scan.names;
	batch->scan.fuel -= row->taken;
}

#endif /* WALK_SCAN_H */
