// SPDX-License-Identifier: MIT
#include "replay.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

#define BUCKET_BITS 12

struct level {
	uint64_t dev, ino;
	size_t path_length;
	uint32_t chain; /* 1 + the index of the next level in its bucket, or 0 */
};

void replay_init(struct replay *replay, const struct walk_options *options)
{
	*replay = (struct replay){
		.options = options,
		.buckets = must(calloc(1 << BUCKET_BITS, sizeof(*replay->buckets))),
		.skip_depth = NOT_SKIPPING,
	};
}

void replay_destroy(struct replay *replay)
{
	free(replay->path.data);
	free(replay->levels);
	free(replay->buckets);
}

static uint32_t *bucket(const struct replay *replay, uint64_t dev, uint64_t ino)
{
	return &replay->buckets[hash_pair(dev, ino) >> (64 - BUCKET_BITS)];
}

static bool is_open(const struct replay *replay, const struct record *record)
{
	uint32_t link = *bucket(replay, record->dev, record->ino);

	for (; link; link = replay->levels[link - 1].chain)
		if (replay->levels[link - 1].ino == record->ino &&
		    replay->levels[link - 1].dev == record->dev)
			return true;
	return false;
}

static size_t directory_length(const struct replay *replay)
{
	return replay->depth ? replay->levels[replay->depth - 1].path_length : 0;
}

static const char *directory_path(struct replay *replay)
{
	return text_cut(&replay->path, directory_length(replay));
}

static const char *record_path(struct replay *replay, const struct record *record)
{
	return text_join(&replay->path, directory_length(replay), record->name);
}

static void enter(struct replay *replay, const struct record *record)
{
	const struct walk_options *options = replay->options;
	uint32_t *first = bucket(replay, record->dev, record->ino);

	if (is_open(replay, record) ||
	    (options->visitor.enter && !options->visitor.enter(options->context, record))) {
		replay->skip_depth = record->depth;
		replay->skipped_root |= !record->depth;
		return;
	}
	if (replay->depth == replay->capacity) {
		replay->capacity = 2 * replay->capacity + 32;
		replay->levels =
			must(reallocarray(replay->levels, replay->capacity, sizeof(struct level)));
	}
	record_path(replay, record);
	replay->levels[replay->depth++] =
		(struct level){ record->dev, record->ino, replay->path.length, *first };
	*first = replay->depth;
}

static void leave_to(struct replay *replay, uint32_t depth)
{
	const struct walk_options *options = replay->options;

	while (replay->depth > depth) {
		const struct level *level = &replay->levels[replay->depth - 1];

		if (options->visitor.leave)
			options->visitor.leave(options->context, replay->depth - 1,
					       directory_path(replay));
		*bucket(replay, level->dev, level->ino) = level->chain;
		replay->depth--;
	}
}

static void report(struct replay *replay, const struct record *record)
{
	int error = record->code;

	replay->failed = true;
	output_flush();
	if (record->kind == RECORD_NO_LISTING)
		complain_about("cannot read directory", directory_path(replay), error);
	else if (record->kind == RECORD_NO_READ)
		complain_about("cannot read", record_path(replay, record), error);
	else if (!record->name[0])
		complain("invalid zero-length file name");
	else
		complain_about("cannot access", record_path(replay, record), error);
}

void replay_records(struct replay *replay, const char *records, size_t size)
{
	const struct walk_options *options = replay->options;
	const struct record *record;

	for (size_t position = 0; position < size; position += record->length) {
		record = (const struct record *)(records + position);
		if (record->depth > replay->skip_depth)
			continue;
		replay->skip_depth = NOT_SKIPPING;
		leave_to(replay, record->depth);

		if (record->kind == RECORD_DIRECTORY)
			enter(replay, record);
		else if (record->kind == RECORD_FILE)
			options->visitor.file(options->context, record,
					      record_path(replay, record));
		else if (record->kind == RECORD_SUM)
			options->visitor.file(options->context, record, NULL);
		else
			report(replay, record);
	}
	if (output_tick() && options->visitor.progress)
		options->visitor.progress(options->context, directory_path(replay));
}

void replay_settle(struct replay *replay)
{
	replay->skip_depth = NOT_SKIPPING;
	leave_to(replay, 0);
	output_flush();
}
