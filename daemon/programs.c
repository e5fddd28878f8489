// SPDX-License-Identifier: MIT
#include "programs.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image.h"
#include "log.h"
#include "store.h"

/* A load that has failed is not repeated sooner, however often clients ask. */
#define RETRY_MS 10000

struct loaded {
	/* Under cache_lock. The cache holds one reference. */
	struct loaded *next;
	unsigned int references;
	__u8 digest[ANYCALL_DIGEST_SIZE];

	/* Held while loading. Once @fds is set, it and @count never change. */
	pthread_mutex_t lock;
	int64_t retry_ms;
	__u32 count;
	int *fds;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct loaded *cache;

static void close_all(int *fds, __u32 count)
{
	while (count)
		close(fds[--count]);
	free(fds);
}

static struct loaded *get(const __u8 *digest)
{
	struct loaded *entry;

	pthread_mutex_lock(&cache_lock);
	for (entry = cache; entry; entry = entry->next)
		if (memcmp(entry->digest, digest, ANYCALL_DIGEST_SIZE) == 0)
			break;
	if (!entry && (entry = malloc(sizeof(*entry)))) {
		*entry = (struct loaded){ cache, 1, .lock = PTHREAD_MUTEX_INITIALIZER };
		memcpy(entry->digest, digest, ANYCALL_DIGEST_SIZE);
		cache = entry;
	}
	if (entry)
		entry->references++;
	pthread_mutex_unlock(&cache_lock);
	return entry;
}

static void put(struct loaded *entry)
{
	bool last;

	pthread_mutex_lock(&cache_lock);
	last = !--entry->references;
	pthread_mutex_unlock(&cache_lock);
	if (last) {
		close_all(entry->fds, entry->count);
		free(entry);
	}
}

void programs_forget(void)
{
	struct loaded *entry, *next;

	pthread_mutex_lock(&cache_lock);
	entry = cache;
	cache = NULL;
	pthread_mutex_unlock(&cache_lock);
	for (; entry; entry = next) {
		next = entry->next;
		put(entry);
	}
}

static int load_programs(struct loaded *entry, const struct anycall_image *image,
			 const struct anycall_device *device, int btf_fd)
{
	struct anycall_image_reader reader = anycall_image_read(image);
	int *fds = calloc(image->nr_programs + 1, sizeof(*fds));

	if (!fds)
		return -ENOMEM;
	for (__u32 i = 0; i < image->nr_programs; i++) {
		int fd = anycall_image_load_next(&reader, device, btf_fd);

		if (fd < 0) {
			close_all(fds, i);
			return fd;
		}
		fds[i] = fd;
	}
	entry->count = image->nr_programs;
	entry->fds = fds;
	return 0;
}

/* Returns NULL, or the cause of the failure. */
static const char *load_image(struct loaded *entry, const struct anycall_image *image)
{
	struct anycall_device device;
	int error = anycall_device_open(&device);
	int btf_fd;

	if (error)
		return anycall_explain(ANYCALL_STEP_OPEN, error);
	btf_fd = anycall_device_btf(&device);
	if (btf_fd >= 0) {
		error = load_programs(entry, image, &device, btf_fd);
		close(btf_fd);
	}
	anycall_device_close(&device);
	if (btf_fd < 0)
		return anycall_explain(ANYCALL_STEP_BTF, btf_fd);
	return error ? anycall_explain(ANYCALL_STEP_LOAD, error) : NULL;
}

static void load_file(struct loaded *entry, int fd)
{
	struct anycall_image *image;
	int error = store_read(fd, entry->digest, &image);
	const char *cause;

	if (error == -ENOEXEC || error == -EPROTO) {
		cause = "the file is damaged or of another version: install the program again";
	} else if (error) {
		cause = strerror(-error);
	} else {
		cause = load_image(entry, image);
		free(image);
	}
	if (cause) {
		say("cannot load %s: %s", store_name(entry->digest).hex, cause);
		entry->retry_ms = now_ms() + RETRY_MS;
	} else {
		say("loaded %s", store_name(entry->digest).hex);
	}
}

/* Clients of one image wait for its first load together. Those of others do not wait. */
static bool ensure_loaded(struct loaded *entry, int fd)
{
	bool loaded;

	pthread_mutex_lock(&entry->lock);
	if (!entry->fds && now_ms() >= entry->retry_ms)
		load_file(entry, fd);
	loaded = entry->fds;
	pthread_mutex_unlock(&entry->lock);
	return loaded;
}

static int attach_all(const struct loaded *entry, int session)
{
	const struct anycall_device device = { .fd = session };

	for (__u32 i = 0; i < entry->count; i++) {
		int index = anycall_device_attach(&device, entry->fds[i]);

		if (index == (int)i)
			continue;
		if (index >= 0 || index == -EBUSY || index == -E2BIG || index == -EBADF)
			return -EBUSY;
		say_sparingly("cannot attach %s: %s", store_name(entry->digest).hex,
			      anycall_explain(ANYCALL_STEP_ATTACH, index));
		return -ENOEXEC;
	}
	return 0;
}

/* To any other file the ioctl could mean anything, and root would be the one who made it. */
static bool is_session(int fd)
{
	struct statx sent, device;

	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &sent) &&
	       !statx(AT_FDCWD, ANYCALL_DEVICE, 0, STATX_TYPE, &device) && S_ISCHR(sent.stx_mode) &&
	       S_ISCHR(device.stx_mode) && sent.stx_rdev_major == device.stx_rdev_major &&
	       sent.stx_rdev_minor == device.stx_rdev_minor;
}

int programs_attach(const char *store, int session, const __u8 *digest)
{
	struct loaded *entry;
	struct fault fault;
	int fd, error;

	/* Opened even if it is cached, so that removing an image takes effect at once. */
	fd = store_open(store, digest, &fault);
	if (fd == -ENOENT)
		return fd;
	if (fd < 0) {
		say_sparingly("refusing to load %s", fault.text);
		return fd == -EPERM ? fd : -ENOEXEC;
	}
	if (!is_session(session)) {
		error = -EBADF;
	} else if (!(entry = get(digest))) {
		error = -ENOMEM;
	} else {
		error = ensure_loaded(entry, fd) ? attach_all(entry, session) : -ENOEXEC;
		put(entry);
	}
	close(fd);
	return error;
}
