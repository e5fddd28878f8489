// SPDX-License-Identifier: MIT
/*
 * Scheduling.
 *
 * The walk is a list of parts in depth-first order. Each part is a task and the records that
 * it has written. Threads run batches of the earliest tasks that are free, and split one when
 * another thread has nothing to do. Records are replayed from the head of the list only, by
 * whichever thread is at hand, so the output is that of a serial walk.
 *
 * Running ahead of the replay costs memory, so a part stalls once it holds PART_BACKLOG bytes.
 * Its thread then takes a share of an earlier part, nearer to the replay each time. The head
 * can always go on, so a tight limit on memory or descriptors only costs parallelism.
 */
#include "walk.h"

#include <anycall.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "replay.h"
#include "task.h"

#define PART_BACKLOG (1 << 20)
#define TOTAL_BACKLOG (12 << 20)
#define MAX_PARTS 1024
#define STALLED_TASKS 8
#define MAX_DEFAULT_THREADS 16
#define FAIR_TASK_FDS 8
#define MAX_TASK_FDS 48
#define MAX_FDS 1024
/* For the engine and libc, which open theirs when they please. */
#define RESERVED_FDS 12

struct chunk {
	struct chunk *next;
	size_t size;
	char records[];
};

struct part {
	struct part *next;
	struct task *task; /* NULL once finished */
	struct chunk *chunks, **chunks_end;
	size_t backlog;
	bool running; /* a thread owns the task */
};

struct walk {
	const struct walk_options *options;
	unsigned int max_tasks;
	int task_fds;
	atomic_bool *hungry;
	struct replay replay; /* belongs to the thread that set replaying */

	pthread_mutex_t lock; /* guards all below, and the parts */
	pthread_cond_t wake;
	struct part *head;
	unsigned int parts, tasks;
	size_t backlog;
	bool replaying, feeding, fed; /* feeding: a thread owns the list of roots */
	uint32_t skip_depth; /* as of the last replay */
	bool skipped_root;
	unsigned int idle, started, unstarted;
	pthread_t threads[WALK_MAX_THREADS];
};

static void *work(void *argument);

static bool can_replay(const struct walk *walk)
{
	return !walk->replaying && walk->head && (walk->head->chunks || !walk->head->task);
}

static bool can_run(const struct walk *walk, const struct part *part)
{
	bool first = part == walk->head;

	if (!part->task || part->running)
		return false;
	/* A verdict applies to where the task is now only if all its records were replayed. */
	if (task_needs_verdict(part->task) || (first && walk->skip_depth != NOT_SKIPPING))
		return first && !part->chunks && !walk->replaying;
	return part->backlog < PART_BACKLOG && (first || walk->backlog < TOTAL_BACKLOG);
}

static bool can_add_task(const struct walk *walk)
{
	return walk->tasks + walk->feeding < walk->max_tasks && walk->parts < MAX_PARTS &&
	       walk->backlog < TOTAL_BACKLOG;
}

static bool can_feed(const struct walk *walk)
{
	return !walk->fed && !walk->feeding && walk->tasks < walk->options->threads &&
	       can_add_task(walk);
}

static unsigned int jobs_ready(const struct walk *walk)
{
	unsigned int count = can_replay(walk) + can_feed(walk);

	for (const struct part *part = walk->head; part; part = part->next)
		count += can_run(walk, part);
	return count;
}

/* While a directory is skipped, new tasks would probably lie inside it. */
static bool wants_split(const struct walk *walk, unsigned int ready)
{
	return walk->idle + walk->unstarted > ready && can_add_task(walk) &&
	       walk->skip_depth == NOT_SKIPPING;
}

/* Growing the descriptor table waits for an RCU grace period once threads share it. */
static void grow_fd_table(const struct walk *walk)
{
	int highest = walk->max_tasks * walk->task_fds;
	int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest);

	if (fd >= 0)
		close(fd);
}

/* Finds another thread for any job that is left, or else asks the running batches for one. */
static void rally(struct walk *walk)
{
	unsigned int ready = walk->idle + walk->unstarted ? jobs_ready(walk) : 0;

	atomic_store_explicit(walk->hungry, wants_split(walk, ready), memory_order_relaxed);
	if (ready && walk->idle) {
		pthread_cond_signal(&walk->wake);
	} else if (ready && walk->unstarted) {
		if (!walk->started)
			grow_fd_table(walk);
		walk->unstarted--;
		if (pthread_create(&walk->threads[walk->started], NULL, work, walk))
			walk->unstarted = 0;
		else
			walk->started++;
	}
}

static void insert(struct walk *walk, struct part **link, struct task *task)
{
	struct part *part = must(malloc(sizeof(*part)));

	*part = (struct part){ .next = *link, .task = task, .chunks_end = &part->chunks };
	*link = part;
	walk->parts++;
	walk->tasks++;
}

static void feed(struct walk *walk)
{
	struct part **link = &walk->head;
	struct task *task;

	walk->feeding = true;
	rally(walk);
	pthread_mutex_unlock(&walk->lock);
	task = task_from_roots(walk->options, walk->task_fds);
	pthread_mutex_lock(&walk->lock);
	walk->feeding = false;
	walk->fed = list_finished(walk->options->roots);
	while (*link)
		link = &(*link)->next;
	if (task)
		insert(walk, link, task);
}

static struct chunk *chunk_new(const char *records, size_t size)
{
	struct chunk *chunk = must(malloc(sizeof(*chunk) + size));

	chunk->next = NULL;
	chunk->size = size;
	memcpy(chunk->records, records, size);
	return chunk;
}

static void run(struct walk *walk, struct part *part, const struct kit *kit)
{
	uint32_t skip_depth = part == walk->head ? walk->skip_depth : NOT_SKIPPING;
	bool doubt_roots = walk->skipped_root;
	struct task *task = part->task, *share;
	struct chunk *chunk;

	part->running = true;
	rally(walk);
	pthread_mutex_unlock(&walk->lock);
	task_prune(task, skip_depth);
	/* Even an empty chunk is replayed, since that drives flushing and progress. */
	chunk = chunk_new(kit->records, task_run(task, kit, doubt_roots));
	pthread_mutex_lock(&walk->lock);

	*part->chunks_end = chunk;
	part->chunks_end = &chunk->next;
	part->backlog += sizeof(*chunk) + chunk->size;
	walk->backlog += sizeof(*chunk) + chunk->size;
	if (task_done(task)) {
		task_free(task);
		part->task = NULL;
		walk->tasks--;
	}
	/* This thread will take the replay itself, so that is no job for another. */
	while (part->task && walk->idle + walk->unstarted &&
	       wants_split(walk, jobs_ready(walk) - can_replay(walk)) && (share = task_split(task)))
		insert(walk, &part->next, share);
	part->running = false;
}

static void replay_head(struct walk *walk)
{
	struct part *part = walk->head;
	struct chunk *chunk = part->chunks, *next;
	size_t backlog = part->backlog;
	bool caught_up = !part->task && !part->next;

	part->chunks = NULL;
	part->chunks_end = &part->chunks;
	part->backlog = 0;
	if (!part->task) {
		walk->head = part->next;
		walk->parts--;
		free(part);
	}
	walk->replaying = true;
	/* A short replay is over before another thread would be awake. */
	if (backlog > BATCH_RECORD_BYTES / 2)
		rally(walk);
	pthread_mutex_unlock(&walk->lock);

	for (; chunk; chunk = next) {
		next = chunk->next;
		replay_records(&walk->replay, chunk->records, chunk->size);
		free(chunk);
	}
	if (caught_up)
		replay_settle(&walk->replay);

	pthread_mutex_lock(&walk->lock);
	walk->replaying = false;
	walk->backlog -= backlog;
	walk->skip_depth = walk->replay.skip_depth;
	walk->skipped_root = walk->replay.skipped_root;
}

static struct part *first_runnable(const struct walk *walk)
{
	struct part *part = walk->head;

	while (part && !can_run(walk, part))
		part = part->next;
	return part;
}

static void *work(void *argument)
{
	struct walk *walk = argument;
	const struct walk_options *options = walk->options;
	struct kit kit = {
		.records = must(anycall_malloc(BATCH_RECORD_BYTES)),
		.job = must(anycall_malloc(options->job_size)),
		.hungry = walk->hungry,
	};
	struct part *part;

	memcpy(kit.job, options->job, options->job_size);
	pthread_mutex_lock(&walk->lock);
	while (walk->head || !walk->fed) {
		if (can_replay(walk)) {
			replay_head(walk);
		} else if ((part = first_runnable(walk))) {
			run(walk, part, &kit);
		} else if (can_feed(walk)) {
			feed(walk);
		} else {
			walk->idle++;
			rally(walk);
			pthread_cond_wait(&walk->wake, &walk->lock);
			walk->idle--;
		}
	}
	pthread_cond_broadcast(&walk->wake);
	pthread_mutex_unlock(&walk->lock);
	anycall_free(kit.job);
	anycall_free(kit.records);
	return NULL;
}

/* One poll() tells which descriptors are free. */
static int free_fds(void)
{
	struct pollfd fds[MAX_FDS];
	struct rlimit limit;
	int count = MAX_FDS, unused = 0;

	if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < MAX_FDS)
		count = limit.rlim_cur;
	for (int fd = 0; fd < count; fd++)
		fds[fd] = (struct pollfd){ .fd = fd };
	if (poll(fds, count, 0) < 0)
		return count / 2;
	for (int fd = 0; fd < count; fd++)
		unused += fds[fd].revents == POLLNVAL;
	return unused;
}

static int clamp(int value, int lowest, int highest)
{
	return value < lowest ? lowest : value > highest ? highest : value;
}

static void share_fds(struct walk *walk)
{
	int threads = walk->options->threads, fds = free_fds() - RESERVED_FDS;
	int tasks = clamp(fds / FAIR_TASK_FDS, 1, threads > 1 ? threads + STALLED_TASKS : 1);

	walk->max_tasks = tasks;
	walk->task_fds = clamp(fds / tasks, TASK_MIN_FDS, MAX_TASK_FDS);
}

unsigned int walk_default_threads(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return MAX_DEFAULT_THREADS;
	return clamp(CPU_COUNT(&cpus), 1, MAX_DEFAULT_THREADS);
}

bool walk(const struct walk_options *options)
{
	struct walk walk = {
		.options = options,
		.hungry = must(anycall_malloc(sizeof(atomic_bool))),
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.wake = PTHREAD_COND_INITIALIZER,
		.skip_depth = NOT_SKIPPING,
	};

	/* Otherwise each thread's arena keeps the listing of a huge directory once it is freed. */
	mallopt(M_MMAP_THRESHOLD, 1 << 19);
	mallopt(M_TRIM_THRESHOLD, 1 << 21);
	share_fds(&walk);
	atomic_init(walk.hungry, false);
	replay_init(&walk.replay, options);
	/* Reading the first roots is no reason to start a thread. */
	pthread_mutex_lock(&walk.lock);
	feed(&walk);
	walk.unstarted = options->threads - 1;
	pthread_mutex_unlock(&walk.lock);

	work(&walk);
	for (unsigned int i = 0; i < walk.started; i++)
		pthread_join(walk.threads[i], NULL);
	replay_destroy(&walk.replay);
	anycall_free(walk.hungry);
	return !walk.replay.failed && !list_failed(options->roots);
}
