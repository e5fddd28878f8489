/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The NVMe provider takes a whole controller from the kernel's driver.
 *
 * controller.c	binds to the device and runs its admin queue
 * grant.c	lets an administrator offer block ranges, each as a provider
 * queue.c	gives each process that registers its own queue pair
 * queue.fn.c	is the fastcall that drives such a pair
 *
 * Lock order: the list of grants, the provider's lock in the core, controller->lock.
 */
#ifndef DRIVER_H
#define DRIVER_H

#include <linux/idr.h>
#include <linux/mutex.h>
#include <linux/nvme.h>
#include <linux/pci.h>
#include <asm/fastcall_provider.h>

#include "queue.h"

/* Lasts from probe to remove, and outlives every grant. */
struct controller {
	struct pci_dev *pdev;
	void __iomem *registers;
	u64 capabilities;
	u64 blocks;
	unsigned int block_size;
	unsigned int queue_pairs;
	struct ida queue_ids;

	/* Protects the rest. */
	struct mutex lock;
	struct nvme_command *submissions;
	struct nvme_completion *completions;
	unsigned int commands;
	bool stopped;
};

#define GRANT_NAME_MAX 32

/* Constant while its provider exists. */
struct grant {
	struct list_head node;
	struct controller *controller;
	struct fastcall_provider *provider;
	u64 first;
	u64 blocks;
	bool writable;
	char name[GRANT_NAME_MAX + 1];
};

/* The offset in the registers of a queue's doorbell. */
static inline size_t doorbell_offset(struct controller *controller, unsigned int id,
				     bool completion)
{
	size_t stride = 4UL << NVME_CAP_STRIDE(controller->capabilities);

	return NVME_REG_DBS + (2 * id + completion) * stride;
}

int controller_command(struct controller *controller, struct nvme_command *command, u32 *result);
void controller_stop(struct controller *controller);
bool controller_is_stopped(struct controller *controller);

extern const struct attribute_group *grant_groups[];
void grant_revoke_all(struct controller *controller);

extern const struct fastcall_ops queue_ops;

#endif /* DRIVER_H */
