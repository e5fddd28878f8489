// SPDX-License-Identifier: MIT
#include "task.h"

#include <anycall.h>
#include <limits.h>
#include <stdlib.h>

#include "listing.h"

#define FIRST_NAMES_SIZE (64 * 1024)
#define FIRST_FRAMES 32

static void grow_frames(struct task *task)
{
	size_t count = task->frames_end - task->frames;
	size_t top = task->top - task->frames, first_open = task->first_open - task->frames;

	task->frames = must(reallocarray(task->frames, 2 * count, sizeof(struct frame)));
	task->frames_end = task->frames + 2 * count;
	task->top = task->frames + top;
	task->first_open = task->frames + first_open;
}

static bool frame_has_work(const struct frame *frame)
{
	return frame->next < frame->end || frame->listing != LISTING_DONE;
}

static struct task *task_new(const struct walk_options *options, int max_fds, size_t names_size)
{
	struct task *task = must(anycall_malloc(sizeof(*task)));
	struct frame *frames = must(calloc(FIRST_FRAMES, sizeof(*frames)));
	int spare_fds = (max_fds - TASK_MIN_FDS) / 3;

	*task = (struct task){
		.options = options,
		.max_fds = max_fds,
		.top = frames,
		.frames = frames,
		.frames_end = frames + FIRST_FRAMES,
		.first_open = frames + 1,
		.max_open = max_fds - spare_fds - 2,
		.scan = { .spare_fds = spare_fds,
			  .names = names_new(names_size),
			  .names_size = names_size,
			  .rules = options->rules,
			  .filtered = options->excluded != NULL },
	};
	return task;
}

void task_free(struct task *task)
{
	names_free(task->scan.names, task->scan.names_size);
	free(task->frames);
	free(task->path.data);
	anycall_free(task);
}

/* "dir//" is shown as "dir/". POSIX lets "//" differ from "/". */
static size_t trim_slashes(const char *name, size_t length)
{
	if (length > 2)
		while (length > 1 && name[length - 1] == '/' && name[length - 2] == '/')
			length--;
	return length;
}

static void mark_as_file(struct dirent64 *root, size_t length, const struct dirent64 *before)
{
	const char *slash = memrchr(root->d_name, '/', length);

	root->d_type = DT_REG;
	root->d_off = slash && slash[1] && length < PATH_MAX ? slash + 1 - root->d_name : 0;
	root->d_ino = before ? before->d_ino : 0;
	if (before && (root->d_off != before->d_off ||
		       memcmp(root->d_name, before->d_name, root->d_off) != 0))
		root->d_ino++;
}

/* Roots become the entries of a made-up listing of the working directory. */
struct task *task_from_roots(const struct walk_options *options, int max_fds)
{
	const size_t header = offsetof(struct dirent64, d_name);
	struct task *task = task_new(options, max_fds, FIRST_NAMES_SIZE);
	struct scan *scan = &task->scan;
	const struct dirent64 *before = NULL;
	size_t end = 0, length;
	const char *name;

	while (end + header + LIST_MAX_NAME + 8 <= scan->names_size &&
	       (name = list_next(options->roots, !end, &length))) {
		struct dirent64 *root = scan_entry(scan, end);

		length = trim_slashes(name, length);
		*(char *)mempcpy(scan->names + end + header, name, length) = '\0';
		if (options->excluded && length &&
		    options->excluded(options->filter, root->d_name, length))
			continue;
		root->d_reclen = (header + length + 8) & ~7UL;
		root->d_type = DT_UNKNOWN;
		root->d_off = 0;
		root->d_ino = 0;
		if (options->roots_are_files)
			mark_as_file(root, length, before);
		before = root;
		end += root->d_reclen;
	}
	if (!end) {
		task_free(task);
		return NULL;
	}
	*task->top = (struct frame){ .fd = AT_FDCWD, .end = end };
	return task;
}

/* The position that halves the frame's remaining entries. An odd one goes to the second half. */
static size_t middle(const struct scan *scan, const struct frame *frame)
{
	size_t position = frame->next, half = frame->next + (frame->end - frame->next) / 2;

	while (position < half && position + scan_entry(scan, position)->d_reclen <= half)
		position += scan_entry(scan, position)->d_reclen;
	return position;
}

/*
 * The outermost frame with work left holds the end of the stretch, and probably the most
 * work. Cutting there keeps both parts unbroken, so tasks form a plain list.
 */
struct task *task_split(struct task *task)
{
	struct scan *scan = &task->scan;
	struct frame *frame = task->frames, *copy;
	struct task *other;
	size_t cut, size;
	int fd;

	while (frame < task->top && frame->fd != FD_CLOSED && !frame_has_work(frame))
		frame++;
	if (frame->fd == FD_CLOSED)
		return NULL;
	cut = middle(scan, frame);
	if (frame == task->top && cut == frame->next)
		return NULL;
	fd = frame->fd == AT_FDCWD ? AT_FDCWD : fcntl(frame->fd, F_DUPFD_CLOEXEC, 0);
	if (fd == -1)
		return NULL;

	size = frame->end - cut;
	other = task_new(task->options, task->max_fds,
			 size < FIRST_NAMES_SIZE ? FIRST_NAMES_SIZE : size + FIRST_NAMES_SIZE);
	other->scan.root_dev = scan->root_dev;
	memcpy(other->scan.names, scan->names + cut, size);
	if (scan->filtered && frame->depth)
		text_append(&other->path, task->path.data, frame->path_length);
	copy = other->top;
	*copy = *frame;
	copy->fd = fd;
	copy->start = copy->next = 0;
	copy->end = size;

	frame->end = cut;
	frame->listing = LISTING_DONE;
	return other;
}

/* Opens a directory that was open before. Whatever has taken its place is refused. */
static int open_again(int dirfd, const char *name, int flags, const struct frame *frame)
{
	int fd = openat(dirfd, name, flags);
	struct stat st;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &st) && st.st_dev == frame->dev && st.st_ino == frame->ino)
		return fd;
	close(fd);
	return -ENOENT;
}

/* Leaves the top frame, which is not frame 0. */
static void ascend(struct task *task)
{
	struct frame *frame = task->top, *parent = frame - 1;

	if (task->first_open > frame)
		task->first_open = frame;
	if (parent->fd == FD_CLOSED && frame->fd != FD_CLOSED) {
		int fd = open_again(frame->fd, "..", scan_open_flags(&task->scan, 1), parent);

		if (fd >= 0) {
			parent->fd = fd;
			task->first_open = parent;
		}
	}
	if (frame->fd != FD_CLOSED)
		close(frame->fd);
	task->top = parent;
}

static void pop(struct task *task)
{
	if (task->top != task->frames) {
		ascend(task);
		return;
	}
	if (task->top->fd != AT_FDCWD)
		close(task->top->fd);
	task->top = NULL;
}

void task_prune(struct task *task, uint32_t depth)
{
	while (task->top && task->top->depth > depth)
		pop(task);
}

/*
 * ".." was not the way back, because a link led here or a directory has moved. Goes down again
 * by name from frame 0. A directory that is no longer in its place is reported and given up.
 */
static void reopen(struct task *task)
{
	const struct scan *scan = &task->scan;
	struct frame *frame = task->frames + 1;
	int fd = task->frames->fd;

	do {
		int next = open_again(fd, scan_entry(scan, frame->entry)->d_name,
				      scan_open_flags(scan, frame->depth - 1), frame);

		if (frame > task->frames + 1)
			close(fd);
		if (next < 0) {
			while (task->top != frame)
				ascend(task);
			frame->next = frame->end;
			frame->listing = LISTING_DONE;
			record_failure(task, NULL, -next);
			return;
		}
		fd = next;
	} while (++frame <= task->top);
	task->top->fd = fd;
	task->first_open = task->top;
}

/* Goes on until the top frame is open and has entries at hand. False if the run is over. */
static bool advance(struct task *task)
{
	while (task->top && task->scan.recorded <= RECORDS_FULL) {
		if (!frame_has_work(task->top))
			pop(task);
		else if (task->top->fd == FD_CLOSED)
			reopen(task);
		else if (task->top->next == task->top->end)
			read_segment(task);
		else
			return true;
	}
	return false;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Lends the innermost open frames to a batch, with room to go further down. */
static void run_batch(struct task *task, void *job)
{
	struct scan *scan = &task->scan;
	struct frame *open, *base;

	while (task->frames_end - task->top < BATCH_LEVELS)
		grow_frames(task);
	open = task->first_open == task->frames + 1 ? task->frames : task->first_open;
	scan->top = smaller(task->top - open, BATCH_LEVELS / 2);
	base = task->top - scan->top;
	scan->limit = smaller(task->first_open - base + task->max_open, BATCH_LEVELS - 1);
	scan->error = 0;
	memcpy(scan->frames, base, (scan->top + 1) * sizeof(*base));

	task->options->batch(scan, job);

	memcpy(base, scan->frames, (scan->top + 1) * sizeof(*base));
	task->top = base + scan->top;
	if (task->top - task->first_open >= task->max_open) {
		close(task->first_open->fd);
		task->first_open++->fd = FD_CLOSED;
	}
	if (scan->need == NEED_LISTING)
		finish_segment(task, scan->error);
	else if (scan->need == NEED_COMPLAINT)
		record_failure(task, scan->culprit, scan->error);
}

size_t task_run(struct task *task, const struct kit *kit, bool doubt_roots)
{
	struct scan *scan = &task->scan;

	scan->doubt_roots = doubt_roots;
	scan->hungry = kit->hungry;
	scan->records = kit->records;
	scan->recorded = 0;
	scan->fuel = SLICE_ENTRIES;
	scan->slices = SLICES;
	do {
		scan->need = NEED_NOTHING;
		if (!advance(task))
			break;
		run_batch(task, kit->job);
	} while (scan->need != NEED_REST && scan->need != NEED_VERDICT);
	return scan->recorded;
}

bool task_needs_verdict(const struct task *task)
{
	return task->scan.need == NEED_VERDICT;
}

bool task_done(const struct task *task)
{
	return !task->top;
}
