// SPDX-License-Identifier: MIT
#include "measure.h"

#include <anycall.h>

#include "../walk/scan.h"

/* A row of files of this size cannot overflow a sum. */
#define MAX_PLAIN_SIZE (1ULL << 52)

/* Files of the top frame that have this many links, or more, need a record of their own. */
static uint64_t links_to_itemize(struct batch *batch, const struct measure_job *job)
{
	if (batch_top(batch)->depth <= job->itemize_depth)
		return 0;
	return job->itemize_linked ? 2 : UINT64_MAX;
}

/*
 * Examines a row, and sums its plain files. Most of the walk is spent in this loop, which must
 * stay small enough for the kernel engine to run it without a break.
 *
 * Returns the first entry that is not plain, with the result of its fstatat(), or NULL.
 */
static const struct dirent64 *sum_row(struct batch *batch, const struct dirent64 *entry,
				      uint64_t max_links, int *result)
{
	const struct walk_rules *rules = &batch->scan.rules;
	int fd = batch_top(batch)->fd,
	    flags = scan_stat_flags(&batch->scan, batch_top(batch)->depth);
	uint64_t dev_mask = rules->one_file_system ? UINT64_MAX : 0;
	struct row row = row_begin(batch, entry);
	struct stat *st = &batch->st;
	struct usage sum = { 0 };

	if (rules->clock != WALK_NO_TIME)
		max_links = 0;
	do {
		uint64_t bytes;

		*result = fstatat(fd, entry->d_name, st, flags);
		if (*result || !S_ISREG(st->st_mode) || st->st_nlink >= max_links)
			break;
		bytes = rules->apparent_size ? (uint64_t)st->st_size : st->st_blocks * 512UL;
		if (bytes > MAX_PLAIN_SIZE || (st->st_dev ^ batch->scan.root_dev) & dev_mask)
			break;
		sum.bytes += bytes;
		sum.inodes++;
	} while ((entry = row_next(&row)));

	row_end(batch, &row);
	if (sum.inodes)
		batch_record(batch, RECORD_SUM, NULL, 0)->usage = sum;
	return entry;
}

ANYCALL void measure_batch(struct scan *scan, void *argument)
{
	const struct measure_job job = *(const struct measure_job *)argument;
	const struct dirent64 *entry;
	struct batch batch;

	batch_begin(&batch, scan);
	while ((entry = batch_next(&batch))) {
		uint64_t max_links = links_to_itemize(&batch, &job);
		bool itemize;
		int result;

		entry = sum_row(&batch, entry, max_links, &result);
		if (!entry || !batch_found_file(&batch, entry, result) || batch_is_foreign(&batch))
			continue;
		itemize = batch.st.st_nlink >= max_links;
		batch_describe(&batch, batch_record(&batch, itemize ? RECORD_FILE : RECORD_SUM,
						    itemize ? entry : NULL, 0));
	}
	batch_end(&batch, scan);
}
