// SPDX-License-Identifier: MIT
/*
 * The NVMe provider. The tests prepare a disk on which each 8-byte word of block N is N + 1, and
 * look at it afterwards.
 */
#include "harness.h"

#include <anycall/fastcall-nvme.h>

#include <fcntl.h>

#define DEPTH FASTCALL_NVME_DEPTH
#define READ FASTCALL_NVME_READ
#define WRITE FASTCALL_NVME_WRITE
#define BLOCK 512UL
#define WORDS (BLOCK / 8)
#define PER_BUFFER (FASTCALL_NVME_BUFFER_SIZE / BLOCK)

struct disk {
	struct function function;
	const struct fastcall_nvme_info *info;
	uint64_t (*buffers)[PER_BUFFER * WORDS];
};

static struct disk open_disk(const char *provider)
{
	struct disk disk = { .function = open_function(provider) };

	disk.info = map_region(disk.function, FASTCALL_NVME_INFO);
	disk.buffers = map_region(disk.function, FASTCALL_NVME_BUFFERS);
	EQUAL(disk.info->block_size, BLOCK);
	return disk;
}

static long call(const struct disk *disk, uint64_t request, uint64_t block)
{
	long result;

	do
		result = fastcall2(disk->function.slot, request, block);
	while (result == -EINTR);
	return result;
}

static long submit(const struct disk *disk, int operation, int tag, uint64_t block, uint64_t count)
{
	return call(disk, FASTCALL_NVME_REQUEST(operation, tag, count), block);
}

static long complete(const struct disk *disk)
{
	long result;

	while ((result = call(disk, FASTCALL_NVME_REAP, 0)) == -EAGAIN)
		usleep(50);
	return result;
}

/* The status is in the upper bits, so a tag in range also means success. */
static void complete_all(const struct disk *disk, int count)
{
	uint64_t seen = 0;

	for (int i = 0; i < count; i++) {
		long tag = complete(disk);

		CHECK(tag >= 0 && tag < count);
		seen |= 1UL << tag;
	}
	EQUAL(seen, (1UL << count) - 1);
	EQUAL(call(disk, FASTCALL_NVME_REAP, 0), -EAGAIN);
}

static void try_to_escape(const struct disk *disk, int operation)
{
	uint64_t end = disk->info->blocks;
	const uint64_t outside[] = { end, end + 1, 1UL << 32, 1UL << 63, -8UL, -1UL };

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		EQUAL(submit(disk, operation, 0, outside[i], 1), -ERANGE);
		EQUAL(submit(disk, operation, 0, outside[i], PER_BUFFER), -ERANGE);
	}
	EQUAL(submit(disk, operation, 0, end - 1, 2), -ERANGE);
	EQUAL(submit(disk, operation, 0, 0, 0), -EINVAL);
	EQUAL(submit(disk, operation, 0, 0, PER_BUFFER + 1), -EINVAL);
	EQUAL(submit(disk, operation, 0, 0, 0x10001), -EINVAL);
	EQUAL(submit(disk, operation, DEPTH, 0, 1), -EINVAL);
	EQUAL(submit(disk, operation, 256, 0, 1), -EINVAL);
	/* The flags beside the opcode could make the device take the buffer for a list. */
	for (int bit = 8; bit < 16; bit++)
		EQUAL(submit(disk, operation | 1 << bit, 0, 0, 1), -EINVAL);
	for (int opcode = FASTCALL_NVME_REAP; opcode < 256; opcode++)
		EQUAL(submit(disk, opcode, 0, 0, 1), -EINVAL);
}

/* Reads or writes the whole grant with a full queue. Each word of block N is `base` + N. */
static void sweep(const struct disk *disk, int operation, uint64_t base)
{
	uint64_t end = disk->info->blocks;

	for (uint64_t start = 0; start < end; start += DEPTH * PER_BUFFER) {
		uint64_t blocks =
			end - start < DEPTH * PER_BUFFER ? end - start : DEPTH * PER_BUFFER;
		uint64_t *words = (uint64_t *)disk->buffers;
		int tag = 0;

		for (size_t i = 0; i < DEPTH * PER_BUFFER * WORDS; i++)
			words[i] = operation == WRITE ? base + start + i / WORDS : 0;
		for (uint64_t done = 0; done < blocks; done += PER_BUFFER, tag++) {
			uint64_t count = blocks - done < PER_BUFFER ? blocks - done : PER_BUFFER;

			EQUAL(submit(disk, operation, tag, start + done, count), 0);
			EQUAL(submit(disk, operation, tag, start + done, count), -EBUSY);
		}
		complete_all(disk, tag);
		for (size_t i = 0; operation == READ && i < DEPTH * PER_BUFFER * WORDS; i++)
			EQUAL(words[i], i / WORDS < blocks ? base + start + i / WORDS : 0);
	}
}

static void use_grant(const char *provider, uint64_t first, uint64_t mark, pthread_barrier_t *start)
{
	struct disk disk;

	EQUAL(setuid(1000), 0);
	disk = open_disk(provider);
	pthread_barrier_wait(start);

	try_to_escape(&disk, READ);
	sweep(&disk, READ, first + 1);
	if (!disk.info->writable) {
		EQUAL(submit(&disk, WRITE, 0, 0, 1), -EROFS);
		EQUAL(submit(&disk, FASTCALL_NVME_FLUSH, 0, 0, 0), -EROFS);
		return;
	}
	try_to_escape(&disk, WRITE);
	sweep(&disk, WRITE, mark);
	EQUAL(submit(&disk, FASTCALL_NVME_FLUSH, 0, 0, 0), 0);
	complete_all(&disk, 1);
	sweep(&disk, READ, mark);
}

/* Takes PROVIDER FIRST_BLOCK MARK for each of several unprivileged processes. */
SCENARIO(nvme_together)
{
	pthread_barrier_t *start =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	pid_t children[16];
	size_t count = 0;

	while (arguments[3 * count])
		count++;
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(start, &shared, count);
	for (size_t i = 0; i < count; i++, arguments += 3) {
		children[i] = checked_fork();
		if (!children[i]) {
			use_grant(arguments[0], atol(arguments[1]), atol(arguments[2]), start);
			_exit(0);
		}
	}
	while (count--)
		reap(children[count]);
}

SCENARIO(nvme_queues_run_out)
{
	struct fastcall *handles[128];
	int count = 0, error;

	while ((error = fastcall_open(arguments[0], &handles[count])) >= 0)
		count++;
	EQUAL(error, -EBUSY);
	EQUAL(count, 64);
	fastcall_close(handles[5]);
	sweep((struct disk[]){ open_disk(arguments[0]) }, READ, 1);
}

struct reader {
	struct disk disk;
	atomic_long reads;
	pthread_t threads[2];
};

/* Two of these share one queue, and each resubmits whichever tag it reaps. */
static void *keep_reading(void *argument)
{
	struct reader *reader = argument;
	long result;

	while ((result = complete(&reader->disk)) >= 0) {
		CHECK(result < DEPTH);
		EQUAL(reader->disk.buffers[result][0], result + 1);
		reader->disk.buffers[result][0] = 0;
		reader->reads++;
		result = submit(&reader->disk, READ, result, result, 1);
		if (result)
			break;
	}
	EQUAL(result, -ENOSYS);
	return NULL;
}

static void fill_queue(const struct disk *disk)
{
	for (int tag = 0; tag < DEPTH; tag++)
		EQUAL(submit(disk, READ, tag, tag, 1), 0);
}

/* Takes PROVIDER, then a sysfs file and the text for it that takes the grant away. */
SCENARIO(nvme_taken_away)
{
	struct reader reader = { .disk = open_disk(arguments[0]) };

	fill_queue(&reader.disk);
	for (int i = 0; i < 2; i++)
		EQUAL(pthread_create(&reader.threads[i], NULL, keep_reading, &reader), 0);
	while (reader.reads < 200)
		usleep(1000);
	write_file(arguments[1], arguments[2]);
	for (int i = 0; i < 2; i++)
		pthread_join(reader.threads[i], NULL);
}

static void claim_free_pages_and_watch(const char *provider)
{
	const size_t size = 1024 * PAGE;
	uint64_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	struct disk disk = open_disk(provider);

	/* The slow disk serves in order, so any read that was left over lands before these. */
	fill_queue(&disk);
	complete_all(&disk, DEPTH);
	for (size_t i = 0; i < size / sizeof(*memory); i++)
		EQUAL(memory[i], 0);
	for (int tag = 0; tag < DEPTH; tag++)
		EQUAL(disk.buffers[tag][0], tag + 1);
}

/* A process dies with reads in flight. On one CPU its pages are the next to be handed out. */
SCENARIO(nvme_exit_in_flight)
{
	pid_t child;

	pin(0);
	child = checked_fork();
	if (!child) {
		struct disk disk = open_disk(arguments[0]);

		fill_queue(&disk);
		_exit(0);
	}
	reap(child);
	claim_free_pages_and_watch(arguments[0]);
}

/* QEMU 7.2 can crash if its controller is disabled just after a doorbell. */
static void use_and_leave_idle(const struct disk *disk)
{
	fill_queue(disk);
	complete_all(disk, DEPTH);
}

/* Takes PROVIDER and the sysfs file that resets its device. */
SCENARIO(nvme_reset)
{
	struct disk disk = open_disk(arguments[0]);

	use_and_leave_idle(&disk);
	write_file(arguments[1], "1");
	EQUAL(call(&disk, FASTCALL_NVME_REAP, 0), -ENOSYS);
}

/* Takes the sysfs file of the registers, and clears CC.EN behind the provider's back. */
SCENARIO(nvme_disable)
{
	const size_t configuration = 0x14;
	int fd = open(arguments[0], O_RDWR);
	volatile uint32_t *registers = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(registers != MAP_FAILED);
	registers[configuration / sizeof(*registers)] = 0;
}

/* Takes PROVIDER and the file of the registers. A dead controller cannot delete its queues. */
SCENARIO(nvme_controller_dies)
{
	struct disk disk = open_disk(arguments[0]);
	struct fastcall *handle;

	use_and_leave_idle(&disk);
	nvme_disable(arguments + 1);
	fastcall_close(disk.function.handle);
	EQUAL(fastcall_open(arguments[0], &handle), -ENODEV);
}
