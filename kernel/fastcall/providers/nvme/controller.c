// SPDX-License-Identifier: GPL-2.0
/* Binds to an NVMe controller and runs its admin queue, one polled command at a time. */
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/io-64-nonatomic-lo-hi.h>
#include <linux/iopoll.h>
#include <linux/module.h>

#include "driver.h"

#define ADMIN_ENTRIES 2
#define ADMIN_TIMEOUT_US (60 * USEC_PER_SEC)
/* CAP.TO does not cover a shutdown. This is the most that the kernel's own driver allows. */
#define SHUTDOWN_TIMEOUT_US (60 * USEC_PER_SEC)
#define POLL_US 100
#define MAX_QUEUE_PAIRS 1024

/* How long CSTS.RDY may take to follow CC.EN. Devices get either of the two fields wrong. */
static u64 ready_timeout_us(struct controller *controller)
{
	u64 capabilities = lo_hi_readq(controller->registers + NVME_REG_CAP);
	u64 half_seconds = NVME_CAP_TIMEOUT(capabilities);

	if (capabilities & NVME_CAP_CRMS_CRWMS) {
		u32 timeouts = readl(controller->registers + NVME_REG_CRTO);

		half_seconds = max_t(u64, half_seconds, NVME_CRTO_CRWMT(timeouts));
	}
	return (half_seconds + 1) * USEC_PER_SEC / 2;
}

static int wait_for_status(struct controller *controller, u32 mask, u32 wanted, u64 timeout_us)
{
	u32 status;
	int err;

	err = readl_poll_timeout(controller->registers + NVME_REG_CSTS, status,
				 (status & mask) == wanted || PCI_POSSIBLE_ERROR(status), POLL_US,
				 timeout_us);
	return PCI_POSSIBLE_ERROR(status) ? -ENODEV : err;
}

static int disable(struct controller *controller)
{
	u64 timeout_us = (NVME_CAP_TIMEOUT(controller->capabilities) + 1) * USEC_PER_SEC / 2;

	writel(0, controller->registers + NVME_REG_CC);
	return wait_for_status(controller, NVME_CSTS_RDY, 0, timeout_us);
}

static void stop_locked(struct controller *controller)
{
	lockdep_assert_held(&controller->lock);

	if (controller->stopped)
		return;
	controller->stopped = true;
	disable(controller);
	/* This holds even for a controller that no longer obeys its own registers. */
	pci_clear_master(controller->pdev);
	pci_wait_for_pending_transaction(controller->pdev);
}

/* Ends all DMA, for good: the device works again only after it is bound anew. */
void controller_stop(struct controller *controller)
{
	guard(mutex)(&controller->lock);
	stop_locked(controller);
}

bool controller_is_stopped(struct controller *controller)
{
	guard(mutex)(&controller->lock);
	return controller->stopped;
}

static bool is_running(struct controller *controller)
{
	u32 status = readl(controller->registers + NVME_REG_CSTS);

	/* A device that is gone reads as all ones, and so as having failed. */
	return (status & (NVME_CSTS_RDY | NVME_CSTS_CFS)) == NVME_CSTS_RDY;
}

/* A command that gets no answer may still run later, so the controller is stopped then. */
int controller_command(struct controller *controller, struct nvme_command *command, u32 *result)
{
	struct nvme_completion *completion;
	unsigned int index, next, phase;
	u16 status;

	guard(mutex)(&controller->lock);
	if (controller->stopped)
		return -ENODEV;

	index = controller->commands % ADMIN_ENTRIES;
	phase = !(controller->commands / ADMIN_ENTRIES % 2);
	next = ++controller->commands % ADMIN_ENTRIES;
	completion = &controller->completions[index];

	controller->submissions[index] = *command;
	writel(next, controller->registers + doorbell_offset(controller, 0, false));
	read_poll_timeout(le16_to_cpu, status, (status & 1) == phase || !is_running(controller),
			  POLL_US, ADMIN_TIMEOUT_US, false, READ_ONCE(completion->status));
	if ((status & 1) != phase) {
		pci_err(controller->pdev, "no answer to admin command %#x: stopping the device\n",
			command->common.opcode);
		stop_locked(controller);
		return -ENODEV;
	}

	dma_rmb();
	if (result)
		*result = le32_to_cpu(completion->result.u32);
	writel(next, controller->registers + doorbell_offset(controller, 0, true));

	if (status >> 1) {
		pci_err(controller->pdev, "admin command %#x failed with status %#x\n",
			command->common.opcode, status >> 1);
		return -EIO;
	}
	return 0;
}

static int enable(struct controller *controller)
{
	const u32 configuration = NVME_CC_CSS_NVM | NVME_CC_IOSQES | NVME_CC_IOCQES;
	void __iomem *registers = controller->registers;
	struct device *dev = &controller->pdev->dev;
	dma_addr_t submissions, completions;
	u64 timeout_us;
	int err;

	controller->submissions = dmam_alloc_coherent(dev, PAGE_SIZE, &submissions, GFP_KERNEL);
	controller->completions = dmam_alloc_coherent(dev, PAGE_SIZE, &completions, GFP_KERNEL);
	if (!controller->submissions || !controller->completions)
		return -ENOMEM;

	/* The last driver's queues must be gone before the device may reach memory. */
	err = disable(controller);
	if (err)
		return err;
	pci_intx(controller->pdev, 0);
	pci_set_master(controller->pdev);

	writel((ADMIN_ENTRIES - 1) << 16 | (ADMIN_ENTRIES - 1), registers + NVME_REG_AQA);
	lo_hi_writeq(submissions, registers + NVME_REG_ASQ);
	lo_hi_writeq(completions, registers + NVME_REG_ACQ);

	/* The timeout can depend on the configuration, so that comes first. */
	writel(configuration, registers + NVME_REG_CC);
	timeout_us = ready_timeout_us(controller);
	writel(configuration | NVME_CC_ENABLE, registers + NVME_REG_CC);
	return wait_for_status(controller, NVME_CSTS_RDY, NVME_CSTS_RDY, timeout_us);
}

static int identify_namespace(struct controller *controller)
{
	struct device *dev = &controller->pdev->dev;
	struct nvme_command command = {};
	struct nvme_lbaf *format;
	struct nvme_id_ns *id;
	dma_addr_t address;
	int err;

	id = dmam_alloc_coherent(dev, sizeof(*id), &address, GFP_KERNEL);
	if (!id)
		return -ENOMEM;

	command.identify.opcode = nvme_admin_identify;
	command.identify.nsid = cpu_to_le32(QUEUE_NAMESPACE);
	command.identify.dptr.prp1 = cpu_to_le64(address);
	command.identify.cns = NVME_ID_CNS_NS;
	err = controller_command(controller, &command, NULL);
	if (err)
		return err;

	/* Metadata would go to an address that the function leaves at zero. */
	format = &id->lbaf[nvme_lbaf_index(id->flbas)];
	if (!id->nsze || format->ms || format->ds < 9 ||
	    format->ds > ilog2(FASTCALL_NVME_BUFFER_SIZE))
		return dev_err_probe(
			dev, -EINVAL,
			"namespace 1 needs blocks of 512 to 4096 bytes, no metadata\n");

	controller->blocks = le64_to_cpu(id->nsze);
	controller->block_size = 1U << format->ds;
	return 0;
}

static int count_queue_pairs(struct controller *controller)
{
	resource_size_t size = pci_resource_len(controller->pdev, 0);
	struct nvme_command command = {};
	unsigned int pairs;
	u32 granted;
	int err;

	/* Both counts, asked and granted, are one less than they mean. */
	command.features.opcode = nvme_admin_set_features;
	command.features.fid = cpu_to_le32(NVME_FEAT_NUM_QUEUES);
	command.features.dword11 = cpu_to_le32((MAX_QUEUE_PAIRS - 1) << 16 | (MAX_QUEUE_PAIRS - 1));
	err = controller_command(controller, &command, &granted);
	if (err)
		return err;

	pairs = min3(granted & 0xffff, granted >> 16, MAX_QUEUE_PAIRS - 1U) + 1;
	while (pairs && doorbell_offset(controller, pairs, true) >= size)
		pairs--;
	controller->queue_pairs = pairs;
	return pairs ? 0 : -ENOSPC;
}

/* The function needs 4 KiB pages, its whole ring, and a pair's doorbells in one page. */
static bool is_suitable(struct controller *controller)
{
	u64 capabilities = controller->capabilities;

	return !NVME_CAP_MPSMIN(capabilities) && (NVME_CAP_CSS(capabilities) & NVME_CAP_CSS_NVM) &&
	       NVME_CAP_MQES(capabilities) >= QUEUE_ENTRIES - 1 &&
	       doorbell_offset(controller, 1, false) <= NVME_REG_DBS + PAGE_SIZE;
}

static int controller_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct controller *controller;
	struct device *dev = &pdev->dev;
	int err;

	if (pdev->class != PCI_CLASS_STORAGE_EXPRESS ||
	    pci_resource_len(pdev, 0) < NVME_REG_DBS + PAGE_SIZE)
		return dev_err_probe(dev, -EINVAL, "this is not an NVMe controller\n");

	controller = devm_kzalloc(dev, sizeof(*controller), GFP_KERNEL);
	if (!controller)
		return -ENOMEM;
	controller->pdev = pdev;
	mutex_init(&controller->lock);
	ida_init(&controller->queue_ids);
	pci_set_drvdata(pdev, controller);

	err = pcim_enable_device(pdev) ?: pcim_iomap_regions(pdev, BIT(0), KBUILD_MODNAME);
	if (err)
		return err;
	dma_set_mask_and_coherent(dev, DMA_BIT_MASK(64));
	controller->registers = pcim_iomap_table(pdev)[0];
	controller->capabilities = lo_hi_readq(controller->registers + NVME_REG_CAP);
	if (!is_suitable(controller))
		return dev_err_probe(dev, -EINVAL, "unsuitable capabilities %#llx\n",
				     controller->capabilities);

	err = enable(controller) ?: identify_namespace(controller) ?: count_queue_pairs(controller);
	if (err) {
		controller_stop(controller);
		return err;
	}
	pci_info(pdev, "%llu blocks of %u bytes, for up to %u processes\n", controller->blocks,
		 controller->block_size, controller->queue_pairs);
	return 0;
}

static void controller_remove(struct pci_dev *pdev)
{
	struct controller *controller = pci_get_drvdata(pdev);
	void __iomem *configuration = controller->registers + NVME_REG_CC;

	grant_revoke_all(controller);

	/* A normal shutdown writes the volatile cache back. */
	if (is_running(controller)) {
		writel(readl(configuration) | NVME_CC_SHN_NORMAL, configuration);
		if (wait_for_status(controller, NVME_CSTS_SHST_MASK, NVME_CSTS_SHST_CMPLT,
				    SHUTDOWN_TIMEOUT_US))
			pci_warn(pdev, "the shutdown did not complete\n");
	}
	controller_stop(controller);
	ida_destroy(&controller->queue_ids);
}

/*
 * A reset destroys the queues, and for its duration the device decodes no addresses, so no function
 * may ring a doorbell. The PCI core then restores the command register, and with it the bus
 * mastering that it found. Stopping comes first, since that bars new grants.
 */
static void controller_reset_prepare(struct pci_dev *pdev)
{
	struct controller *controller = pci_get_drvdata(pdev);

	pci_notice(pdev, "a reset ends all grants: unbind and bind the device to use it again\n");
	controller_stop(controller);
	grant_revoke_all(controller);
}

static pci_ers_result_t controller_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;
	controller_reset_prepare(pdev);
	return PCI_ERS_RESULT_DISCONNECT;
}

static const struct pci_error_handlers controller_error_handlers = {
	.error_detected = controller_error_detected,
	.reset_prepare = controller_reset_prepare,
};

/* Sleep would reset the controller under its processes. */
static int controller_refuse_sleep(struct device *dev)
{
	dev_err(dev, "unbind the device before the system sleeps\n");
	return -EBUSY;
}

static DEFINE_SIMPLE_DEV_PM_OPS(controller_pm, controller_refuse_sleep, NULL);

/* With no table of IDs it takes no disk unasked, only one whose driver_override names it. */
static struct pci_driver controller_driver = {
	.name = KBUILD_MODNAME,
	.probe = controller_probe,
	.remove = controller_remove,
	.shutdown = controller_remove,
	.err_handler = &controller_error_handlers,
	.dev_groups = grant_groups,
	.driver.pm = pm_sleep_ptr(&controller_pm),
};
module_pci_driver(controller_driver);

MODULE_DESCRIPTION("Fastcall provider for block ranges of an NVMe disk");
MODULE_LICENSE("GPL");
