// SPDX-License-Identifier: MIT
#include "magic.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "text.h"

/* Any of these may belong to a real name, so they are pointed out only when the file is missing. */
static const char *diagnose(const char *path)
{
	if (strchr(path, '\r'))
		return " (the list has CRLF or CR line ends: convert them to LF)";
	if (strncmp(path, "\xef\xbb\xbf", 3) == 0)
		return " (the list starts with a byte order mark: remove it)";
	if (path[0] &&
	    (isblank((unsigned char)path[0]) || isblank((unsigned char)path[strlen(path) - 1])))
		return " (the line starts or ends with a space: remove it)";
	return "";
}

static void warn_unreadable(char *path, int error, struct magic_totals *totals)
{
	const char *hint = error == ENOENT || error == ENAMETOOLONG ? diagnose(path) : "";

	anycall_make_printable(path);
	warnx("%s: %s%s", path, strerror(error), hint);
	totals->errors++;
}

static void refuse_nul(const char *line, size_t size)
{
	if (memchr(line, '\0', size))
		errx(2,
		     "the list holds a NUL byte: give one path per line, not in UTF-16 and without -print0");
}

/* Returns 1 if the file has the magic value, 0 if not, or a negative errno. */
static int check_sys(const char *path, struct magic_totals *totals)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char header[MAGIC_SIZE];
	ssize_t got;

	totals->entries++;
	if (fd < 0)
		return -errno;
	got = lseek(fd, MAGIC_OFFSET, SEEK_SET);
	totals->entries += got < 0 ? 2 : 3;
	if (got >= 0)
		got = read(fd, header, sizeof(header));
	if (got < 0)
		got = -errno;
	close(fd);
	return got < 0 ? got : got == MAGIC_SIZE && memcmp(header, MAGIC, MAGIC_SIZE) == 0;
}

/* @size includes the NUL. */
static void search_one(char *path, size_t size, int output, struct magic_totals *totals)
{
	int found = check_sys(path, totals);

	if (found < 0)
		warn_unreadable(path, -found, totals);
	if (found <= 0)
		return;
	totals->matches++;
	path[size - 1] = '\n';
	for (ssize_t written; size; path += written, size -= written) {
		totals->entries++;
		written = write(output, path, size);
		if (written < 0)
			err(2, "cannot print a match");
	}
}

/* Returns the size of the next path with its NUL, or 0 at the end of the list. */
static size_t next_line(FILE *input, char **line, size_t *capacity, struct magic_totals *totals)
{
	ssize_t length;

	while ((length = getline(line, capacity, input)) > 0) {
		refuse_nul(*line, length);
		if ((*line)[length - 1] == '\n')
			(*line)[--length] = '\0';
		if (length) {
			totals->files++;
			return length + 1;
		}
	}
	if (!feof(input))
		err(2, "cannot read the list");
	return 0;
}

void magic_sys(FILE *input, int output, struct magic_totals *totals)
{
	size_t capacity = 0, size;
	char *path = NULL;

	while ((size = next_line(input, &path, &capacity, totals)))
		search_one(path, size, output, totals);
	free(path);
	totals->entries = 0;
}

void magic_libc(FILE *input, FILE *output, struct magic_totals *totals)
{
	size_t capacity = 0;
	char *path = NULL;

	while (next_line(input, &path, &capacity, totals)) {
		FILE *file = fopen(path, "re");
		char header[MAGIC_SIZE];

		if (!file || fseek(file, MAGIC_OFFSET, SEEK_SET)) {
			warn_unreadable(path, errno, totals);
		} else if (fread(header, sizeof(header), 1, file) != 1) {
			if (ferror(file))
				warn_unreadable(path, errno, totals);
		} else if (memcmp(header, MAGIC, MAGIC_SIZE) == 0) {
			fprintf(output, "%s\n", path);
			totals->matches++;
		}
		if (file)
			fclose(file);
	}
	free(path);
	if (fflush(output) || ferror(output))
		err(2, "cannot print a match");
}

/* The two batch variants differ only in who makes the calls: BPF, or with no example, we do. */
struct search {
	const struct example *example;
	struct magic_batch *batch;
	struct magic_job job;
	size_t chunk;
	struct magic_totals *totals;
};

static int fill(struct search *search)
{
	struct magic_job *job = &search->job;

	if (search->example)
		return example_run(search->example, MAGIC_FILL, job, sizeof(*job));
	while (job->filled < MAGIC_TEXT_MAX) {
		ssize_t got = read(job->input, search->batch->text + job->filled,
				   MAGIC_TEXT_MAX - job->filled);

		search->totals->entries++;
		if (got <= 0)
			return got ? -errno : 0;
		job->filled += got;
	}
	return 0;
}

/* Makes paths of the whole lines from offset @at on. Returns the offset of the rest. */
static size_t split(struct magic_batch *batch, struct magic_job *job, size_t chunk, size_t at)
{
	char *end;

	job->count = job->next = 0;
	while (job->count < chunk && (end = memchr(batch->text + at, '\n', job->filled - at))) {
		size_t size = end + 1 - (batch->text + at);

		*end = '\0';
		batch->paths[job->count].start = at;
		batch->paths[job->count].size = size;
		job->count += size > 1;
		at += size;
	}
	return at;
}

static void search_batch(struct search *search)
{
	struct magic_batch *batch = search->batch;
	struct magic_job *job = &search->job;
	int error;

	search->totals->files += job->count;
	if (!search->example) {
		for (size_t i = 0; i < job->count; i++)
			search_one(batch->text + batch->paths[i].start, batch->paths[i].size,
				   job->output, search->totals);
		return;
	}
	while ((error = example_run(search->example, MAGIC_SEARCH, job, sizeof(*job)))) {
		if (job->unwritten)
			errx(2, "cannot print a match: %s", strerror(-error));
		warn_unreadable(batch->text + batch->paths[job->next++].start, -error,
				search->totals);
	}
}

static void search_list(struct search *search)
{
	struct magic_job *job = &search->job;
	char *text = search->batch->text;
	bool ended;

	do {
		int error = fill(search);
		size_t used = 0;

		if (error)
			errx(2, "cannot read the list: %s", strerror(-error));
		refuse_nul(text, job->filled);
		ended = job->filled < MAGIC_TEXT_MAX;
		if (ended)
			text[job->filled++] = '\n';
		while (used = split(search->batch, job, search->chunk, used), job->count)
			search_batch(search);
		if (!used)
			errx(2,
			     "a line of the list is longer than %d bytes: give one path per line",
			     MAGIC_TEXT_MAX);
		job->filled -= used;
		memmove(text, text + used, job->filled);
	} while (!ended);
}

void magic_sys_burst(int input, int output, size_t chunk, struct magic_totals *totals)
{
	static struct magic_batch batch;
	struct search search = {
		NULL, &batch, { .input = input, .output = output }, chunk, totals
	};

	search_list(&search);
}

void magic_anycall(const struct example *example, int input, int output, size_t chunk,
		   struct magic_totals *totals)
{
	struct search search = {
		example, example->window, { .input = input, .output = output }, chunk, totals
	};
	uint64_t before, after, calls;

	anycall_counts(example->object, &before, &calls);
	search_list(&search);
	anycall_counts(example->object, &after, &calls);
	totals->entries += after - before;
	totals->matches += search.job.matches;
}
