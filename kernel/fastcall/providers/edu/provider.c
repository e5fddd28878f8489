// SPDX-License-Identifier: GPL-2.0
/* Offers each of QEMU's edu devices as /dev/fastcall/eduN, to one process at a time. */
#include <linux/idr.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <asm/tsc.h>

#include "edu.h"
#include "edu.fn.h"

/* A process gets the values that these have when it registers. */
static unsigned int max_value = 12;
module_param(max_value, uint, 0644);
MODULE_PARM_DESC(max_value, "The largest number whose factorial may be asked for");

static unsigned int rate = 1000;
module_param(rate, uint, 0644);
MODULE_PARM_DESC(rate, "Requests per second, or 0 for no limit");

static ushort burst = 16;
module_param(burst, ushort, 0644);
MODULE_PARM_DESC(burst, "Requests that may come at once after a pause");

/* The last two fields belong to the callbacks, which the core serializes. */
struct edu {
	struct fastcall_provider *provider;
	phys_addr_t registers;
	int number;
	bool taken;
	/* Outlives a registration, so that registering again does not refill the bucket. */
	u64 paid_until;
};

static DEFINE_IDA(numbers);

static int edu_attach(struct fastcall *fc, void *data)
{
	struct edu_state *state = fastcall_region_address(fc, EDU_STATE);
	struct edu_params *params = (void *)fc->params;
	unsigned int per_second = READ_ONCE(rate);
	unsigned int at_once = READ_ONCE(burst);
	struct edu *edu = data;

	/* The device has one result register, which would show one process another's work. */
	if (edu->taken)
		return -EBUSY;
	edu->taken = true;

	params->max_value = READ_ONCE(max_value);
	if (per_second) {
		params->interval = DIV_ROUND_UP_ULL(tsc_khz * 1000ULL, per_second);
		params->tolerance = params->interval * (max(at_once, 1U) - 1);
		state->paid_until = edu->paid_until;
	} else {
		params->tolerance = S64_MAX;
	}
	fc->device[EDU_REGISTERS] = edu->registers;
	return 0;
}

static void edu_detach(struct fastcall *fc, void *data)
{
	struct edu_state *state = fastcall_region_address(fc, EDU_STATE);
	struct edu *edu = data;

	edu->paid_until = state->paid_until;
	edu->taken = false;
}

static const struct fastcall_ops edu_ops = {
	.image = &edu_image,
	.attach = edu_attach,
	.detach = edu_detach,
};

static int edu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct edu *edu = devm_kzalloc(&pdev->dev, sizeof(*edu), GFP_KERNEL);
	char name[16];
	int err;

	if (!edu)
		return -ENOMEM;
	if (!tsc_khz)
		return dev_err_probe(&pdev->dev, -ENODEV,
				     "the rate limit needs a calibrated TSC\n");

	/* The device is never made a bus master, so it does no DMA. */
	err = pcim_enable_device(pdev) ?: pcim_iomap_regions(pdev, BIT(0), KBUILD_MODNAME);
	if (err)
		return err;
	edu->registers = pci_resource_start(pdev, 0);

	edu->number = ida_alloc(&numbers, GFP_KERNEL);
	if (edu->number < 0)
		return edu->number;
	snprintf(name, sizeof(name), "edu%d", edu->number);

	edu->provider = fastcall_provider_create(name, &edu_ops, edu);
	if (IS_ERR(edu->provider)) {
		ida_free(&numbers, edu->number);
		return PTR_ERR(edu->provider);
	}
	pci_set_drvdata(pdev, edu);
	return 0;
}

/* Lasts until the device is bound anew. The device's lock serializes the callers. */
static void edu_withdraw(struct pci_dev *pdev)
{
	struct edu *edu = pci_get_drvdata(pdev);

	if (edu->provider)
		fastcall_provider_destroy(edu->provider);
	edu->provider = NULL;
}

static pci_ers_result_t edu_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;
	edu_withdraw(pdev);
	return PCI_ERS_RESULT_DISCONNECT;
}

/* During a reset the device decodes no addresses, so the function must not run. */
static const struct pci_error_handlers edu_error_handlers = {
	.error_detected = edu_error_detected,
	.reset_prepare = edu_withdraw,
};

static void edu_remove(struct pci_dev *pdev)
{
	struct edu *edu = pci_get_drvdata(pdev);

	edu_withdraw(pdev);
	ida_free(&numbers, edu->number);
}

static const struct pci_device_id edu_ids[] = {
	{ PCI_DEVICE(0x1234, 0x11e8) },
	{},
};
MODULE_DEVICE_TABLE(pci, edu_ids);

static struct pci_driver edu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = edu_ids,
	.probe = edu_probe,
	.remove = edu_remove,
	.err_handler = &edu_error_handlers,
};
module_pci_driver(edu_driver);

MODULE_DESCRIPTION("Fastcall provider for QEMU's edu device");
MODULE_LICENSE("GPL");
