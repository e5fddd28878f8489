// SPDX-License-Identifier: MIT
/*
 * A page is never used twice, because its first owner may have kept it mapped. For the same
 * reason it stays charged to that user until the kernel has really freed it.
 *
 * Each change to a map of maps waits for an RCU grace period. So a thread of its own changes
 * the table, a whole batch at a time, and clients are served from a pool of ready pages.
 */
#include "pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <bpf/bpf.h>

#include "log.h"
#include "users.h"

#define POOL_SIZE 256
#define POOL_LOW 128

/* The main thread owns READY slots once they are in the pool; the keeper owns all others. */
enum state {
	EMPTY,
	READY,
	ISSUED,
	RETIRED
};

static struct {
	_Atomic enum state state;
	__u32 map_id;
	uid_t owner;
} slots[BYPASS_SLOTS];

/* The lock covers the pool and in_use. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static int pool[POOL_SIZE + 1];
static unsigned int pooled, in_use;

static const struct bypass_shared *shared;
static int table_fd, placeholder_fd, refill_event = -1;

static struct {
	__u32 count;
	__u32 slots[BYPASS_SLOTS];
	int fds[BYPASS_SLOTS];
} batch;

/* Once frozen, a map can be mapped only for reading, and only BPF can write it. */
static int create_page(__u32 *id)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	struct bpf_map_info info = { 0 };
	__u32 size = sizeof(info);
	int fd, error;

	fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "bypass_page", sizeof(__u32), BYPASS_PAGE_SIZE, 1,
			    &options);
	if (fd < 0)
		return fd;
	error = bpf_map_freeze(fd) ?: bpf_obj_get_info_by_fd(fd, &info, &size);
	if (error) {
		close(fd);
		return error;
	}
	*id = info.id;
	return fd;
}

static void add_to_batch(__u32 slot, int fd)
{
	batch.slots[batch.count] = slot;
	batch.fds[batch.count++] = fd;
}

/* Overwriting retires a page in the same batch that adds others; deleting would not. */
static int plan_batch(unsigned int missing)
{
	int error = 0;

	batch.count = 0;
	for (__u32 slot = 0; slot < BYPASS_SLOTS; slot++) {
		enum state state = slots[slot].state;

		if (state == ISSUED &&
		    !__atomic_load_n(&shared->slots[slot].tgid, __ATOMIC_ACQUIRE)) {
			add_to_batch(slot, placeholder_fd);
		} else if (state == EMPTY && missing && !error) {
			int fd = create_page(&slots[slot].map_id);

			if (fd < 0)
				error = fd;
			else
				add_to_batch(slot, fd);
			missing--;
		}
	}
	return error;
}

static int apply_batch(void)
{
	__u32 count = batch.count;
	int error =
		count ? bpf_map_update_batch(table_fd, batch.slots, batch.fds, &count, NULL) : 0;

	for (__u32 i = 0; i < batch.count; i++)
		if (batch.fds[i] != placeholder_fd)
			close(batch.fds[i]);
	if (error)
		return error;
	pthread_mutex_lock(&lock);
	for (__u32 i = 0; i < batch.count; i++) {
		bool fresh = batch.fds[i] != placeholder_fd;

		slots[batch.slots[i]].state = fresh ? READY : RETIRED;
		if (fresh)
			pool[pooled++] = batch.slots[i];
	}
	pthread_mutex_unlock(&lock);
	eventfd_write(refill_event, 1);
	return 0;
}

static void collect_freed(void)
{
	for (__u32 slot = 0; slot < BYPASS_SLOTS; slot++) {
		int fd;

		if (slots[slot].state != RETIRED)
			continue;
		fd = pages_open(slot);
		if (fd >= 0)
			close(fd);
		if (fd != -ENOENT)
			continue;
		users_give_back(slots[slot].owner, PAGES);
		slots[slot].state = EMPTY;
		pthread_mutex_lock(&lock);
		in_use--;
		pthread_mutex_unlock(&lock);
	}
}

static int refill(unsigned int missing)
{
	int planned = plan_batch(missing);

	return apply_batch() ?: planned;
}

/* Returns how many pages the pool lacks. Exits are found by looking, once a second. */
static unsigned int wait_for_work(bool failed)
{
	struct timespec deadline;
	unsigned int missing;

	pthread_mutex_lock(&lock);
	while (!in_use && pooled >= POOL_LOW)
		pthread_cond_wait(&work, &lock);
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	while (failed || pooled >= POOL_LOW || in_use + pooled >= BYPASS_SLOTS)
		if (pthread_cond_clockwait(&work, &lock, CLOCK_MONOTONIC, &deadline))
			break;
	missing = pooled < POOL_SIZE ? POOL_SIZE - pooled : 0;
	pthread_mutex_unlock(&lock);
	return missing;
}

static void *keep_pool(void *unused)
{
	for (int error = 0;;) {
		error = refill(wait_for_work(error));
		if (error)
			say("cannot make bypass pages: %s", strerror(-error));
		collect_freed();
	}
	return unused;
}

int pages_start(int table, const struct bypass_shared *state)
{
	pthread_t keeper;
	__u32 id;

	table_fd = table;
	shared = state;
	placeholder_fd = create_page(&id);
	if (placeholder_fd < 0)
		return placeholder_fd;
	refill_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (refill_event < 0)
		return -errno;
	return refill(POOL_SIZE) ?: -pthread_create(&keeper, NULL, keep_pool, NULL);
}

int pages_reserve(uid_t uid)
{
	int slot;

	if (!users_take(uid, PAGES))
		return -EAGAIN;
	pthread_mutex_lock(&lock);
	if (pooled) {
		slot = pool[--pooled];
		slots[slot].owner = uid;
		if (!in_use++ || pooled < POOL_LOW)
			pthread_cond_signal(&work);
	} else {
		slot = in_use < BYPASS_SLOTS ? -ENOSPC : -EAGAIN;
	}
	pthread_mutex_unlock(&lock);
	if (slot < 0)
		users_give_back(uid, PAGES);
	return slot;
}

void pages_settle(int slot, bool used)
{
	if (used) {
		slots[slot].state = ISSUED;
		return;
	}
	users_give_back(slots[slot].owner, PAGES);
	pthread_mutex_lock(&lock);
	pool[pooled++] = slot;
	in_use--;
	pthread_mutex_unlock(&lock);
}

int pages_open(int slot)
{
	return bpf_map_get_fd_by_id(slots[slot].map_id);
}

unsigned int pages_in_use(void)
{
	unsigned int count;

	pthread_mutex_lock(&lock);
	count = in_use;
	pthread_mutex_unlock(&lock);
	return count;
}

int pages_refill_event(void)
{
	return refill_event;
}
