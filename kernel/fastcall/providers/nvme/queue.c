// SPDX-License-Identifier: GPL-2.0
/* Gives each registration its own queue pair, over pages that the fastcall core allocated. */
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "driver.h"
#include "queue.fn.h"

static_assert(FASTCALL_NVME_BUFFER_SIZE == PAGE_SIZE);
static_assert(QUEUE_ENTRIES * sizeof(struct nvme_command) <= PAGE_SIZE);
static_assert(sizeof(struct queue_params) <= FASTCALL_PARAMS_SIZE);

/* The pages that the device can reach: a buffer for each tag, then the two rings. */
enum {
	SUBMISSION_PAGE = FASTCALL_NVME_DEPTH,
	COMPLETION_PAGE,
	DMA_PAGES
};

struct queue_pair {
	struct controller *controller;
	int id;
	unsigned int mapped;
	bool has_submissions;
	bool has_completions;
	dma_addr_t pages[DMA_PAGES];
};

static struct page *dma_page(struct fastcall *fc, unsigned int index)
{
	if (index < FASTCALL_NVME_DEPTH)
		return fc->pages[FASTCALL_NVME_BUFFERS][index];
	return fc->pages[index == SUBMISSION_PAGE ? QUEUE_SUBMISSIONS : QUEUE_COMPLETIONS][0];
}

static int map_pages(struct queue_pair *pair, struct fastcall *fc)
{
	struct device *dev = &pair->controller->pdev->dev;

	while (pair->mapped < DMA_PAGES) {
		struct page *page = dma_page(fc, pair->mapped);
		dma_addr_t address = dma_map_page(dev, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);

		if (dma_mapping_error(dev, address))
			return -ENOMEM;
		pair->pages[pair->mapped++] = address;

		/* A fastcall cannot call dma_sync_*(). */
		if (dma_need_sync(dev, address)) {
			dev_err_once(dev, "DMA goes through bounce buffers, which cannot work\n");
			return -EIO;
		}
	}
	return 0;
}

static int create_queues(struct queue_pair *pair)
{
	struct nvme_command completions = { .create_cq = {
						    .opcode = nvme_admin_create_cq,
						    .prp1 = cpu_to_le64(
							    pair->pages[COMPLETION_PAGE]),
						    .cqid = cpu_to_le16(pair->id),
						    .qsize = cpu_to_le16(QUEUE_ENTRIES - 1),
						    .cq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG),
					    } };
	struct nvme_command submissions = { .create_sq = {
						    .opcode = nvme_admin_create_sq,
						    .prp1 = cpu_to_le64(
							    pair->pages[SUBMISSION_PAGE]),
						    .sqid = cpu_to_le16(pair->id),
						    .qsize = cpu_to_le16(QUEUE_ENTRIES - 1),
						    .sq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG),
						    .cqid = cpu_to_le16(pair->id),
					    } };
	int err;

	err = controller_command(pair->controller, &completions, NULL);
	if (err)
		return err;
	pair->has_completions = true;

	err = controller_command(pair->controller, &submissions, NULL);
	pair->has_submissions = !err;
	return err;
}

/* Once a deletion completes, the device has finished or aborted all of the queue's commands. */
static void delete_queue(struct queue_pair *pair, u8 opcode)
{
	struct nvme_command command = {};

	command.delete_queue.opcode = opcode;
	command.delete_queue.qid = cpu_to_le16(pair->id);

	/* The pages are about to be freed, so if the queue will not go, everything must. */
	if (controller_command(pair->controller, &command, NULL))
		controller_stop(pair->controller);
}

static void queue_detach(struct fastcall *fc, void *data)
{
	struct queue_pair *pair = fc->private;
	struct controller *controller = pair->controller;

	if (pair->has_submissions)
		delete_queue(pair, nvme_admin_delete_sq);
	if (pair->has_completions)
		delete_queue(pair, nvme_admin_delete_cq);
	while (pair->mapped--)
		dma_unmap_page(&controller->pdev->dev, pair->pages[pair->mapped], PAGE_SIZE,
			       DMA_BIDIRECTIONAL);
	if (pair->id > 0)
		ida_free(&controller->queue_ids, pair->id);
	kfree(pair);
}

static void describe(struct fastcall *fc, struct grant *grant, struct queue_pair *pair)
{
	struct fastcall_nvme_info *info = fastcall_region_address(fc, FASTCALL_NVME_INFO);
	struct queue_state *state = fastcall_region_address(fc, QUEUE_STATE);
	struct controller *controller = grant->controller;
	size_t submission = doorbell_offset(controller, pair->id, false);
	size_t completion = doorbell_offset(controller, pair->id, true);

	*(struct queue_params *)fc->params = (struct queue_params){
		.first = grant->first,
		.blocks = grant->blocks,
		.blocks_per_buffer = FASTCALL_NVME_BUFFER_SIZE / controller->block_size,
		.lowest_operation = grant->writable ? FASTCALL_NVME_FLUSH : FASTCALL_NVME_READ,
		.submission_doorbell = offset_in_page(submission) / sizeof(u32),
		.completion_doorbell = offset_in_page(completion) / sizeof(u32),
	};
	fc->device[QUEUE_DOORBELLS] =
		pci_resource_start(controller->pdev, 0) + (submission & PAGE_MASK);

	for (unsigned int tag = 0; tag < FASTCALL_NVME_DEPTH; tag++)
		state->buffers[tag] = pair->pages[tag];

	info->blocks = grant->blocks;
	info->block_size = controller->block_size;
	info->writable = grant->writable;
}

static int queue_attach(struct fastcall *fc, void *data)
{
	struct queue_pair *pair = kzalloc(sizeof(*pair), GFP_KERNEL_ACCOUNT);
	struct grant *grant = data;
	struct controller *controller = grant->controller;
	int err;

	if (!pair)
		return -ENOMEM;
	fc->private = pair;
	pair->controller = controller;

	pair->id = ida_alloc_range(&controller->queue_ids, 1, controller->queue_pairs, GFP_KERNEL);
	if (pair->id < 0)
		err = pair->id == -ENOSPC ? -EBUSY : pair->id;
	else
		err = map_pages(pair, fc) ?: create_queues(pair);

	if (err)
		queue_detach(fc, data);
	else
		describe(fc, grant, pair);
	return err;
}

const struct fastcall_ops queue_ops = {
	.image = &queue_image,
	.attach = queue_attach,
	.detach = queue_detach,
};
