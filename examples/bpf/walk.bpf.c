// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <anycall/bpf.h>

#include "walk.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct linux_dirent64 {
	__u64 d_ino;
	__s64 d_off;
	__u16 d_reclen;
	__u8 d_type;
	char d_name[];
};

/* A step that returns -EINTR has changed nothing, so the next round can repeat it. */

/* Fetches more entries, or leaves a directory that has none. */
static __always_inline long refill(struct walk_window *window, struct walk_level *level,
				   struct walk *walk)
{
	long got = getdents64(level->fd, anycall_address(window, level->entries),
			      sizeof(level->entries));

	if (got > 0) {
		level->position = 0;
		level->end = got;
		return 0;
	}
	if (got == -EINTR || close(level->fd) == -EINTR)
		return -EINTR;
	walk->depth--;
	return got;
}

static __always_inline long descend(struct walk_level *level, __u64 name, struct walk *walk)
{
	long fd =
		walk->depth < WALK_DEPTH_MAX ? openat(level->fd, name, WALK_OPEN_FLAGS, 0) : -ELOOP;

	if (fd != -EINTR)
		walk->directories++;
	if (fd < 0)
		return fd;
	level[1].fd = fd;
	level[1].position = level[1].end = 0;
	walk->depth++;
	return 0;
}

static __always_inline long examine(struct walk_window *window, struct walk_level *level,
				    const char *name, struct walk *walk)
{
	long error;

	if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2])))
		return 0;
	error = fstatat(level->fd, anycall_address(window, name),
			anycall_address(window, &window->status), AT_SYMLINK_NOFOLLOW);
	if (error)
		return error;
	if (S_ISDIR(window->status.st_mode))
		return descend(level, anycall_address(window, name), walk);
	walk->files++;
	walk->bytes += window->status.st_size;
	return 0;
}

static __always_inline long visit(struct walk_window *window, struct walk_level *level,
				  struct walk *walk)
{
	struct linux_dirent64 *entry =
		anycall_pointer(window, anycall_address(window, level->entries) + level->position);
	long error = examine(window, level, entry->d_name, walk);

	if (error != -EINTR)
		level->position += entry->d_reclen;
	return error;
}

SEC("syscall") int walk_tree(struct walk *walk)
{
	struct walk_window *window = anycall_window();

	if (!window)
		return -ENOMEM;
	anycall_while(walk->depth) {
		struct walk_level *level = &window->levels[(walk->depth - 1) % WALK_DEPTH_MAX];
		long error = level->position < level->end ? visit(window, level, walk) :
							    refill(window, level, walk);

		if (error == -EINTR)
			return anycall_again();
		if (error) {
			walk->errors++;
			walk->last_error = error;
		}
	}
	return 0;
}
