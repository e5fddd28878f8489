// SPDX-License-Identifier: GPL-2.0
/*
 * The administrator's files in the device's sysfs directory. See fastcall-nvme(4).
 * A write can only fail with a number, so the cause goes to the kernel's log.
 */
#include <linux/ctype.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "driver.h"

/* So many fit the one page that sysfs has to list them in. */
#define MAX_GRANTS 48

/* Those of all controllers, since their nodes share a directory. */
static LIST_HEAD(grants);
static DEFINE_MUTEX(grants_lock);

static struct grant *find_grant(const char *name)
{
	struct grant *grant;

	list_for_each_entry(grant, &grants, node) {
		if (!strcmp(grant->name, name))
			return grant;
	}
	return NULL;
}

static unsigned int count_grants(struct controller *controller)
{
	unsigned int count = 0;
	struct grant *grant;

	list_for_each_entry(grant, &grants, node)
		count += grant->controller == controller;
	return count;
}

static bool is_valid_name(const char *name)
{
	for (const char *c = name; *c; c++) {
		if (!isascii(*c) || !(isalnum(*c) || strchr("._-", *c)))
			return false;
	}
	return strlen(name) <= GRANT_NAME_MAX;
}

/* Returns what is wrong with the words, or NULL. */
static const char *parse_grant(struct grant *grant, char **words, int count)
{
	u64 size = grant->controller->blocks;

	if (count != 4)
		return "expected \"NAME FIRST_BLOCK BLOCKS ro|rw\"";
	if (!is_valid_name(words[0]))
		return "a name has up to 32 letters, digits, dots, dashes and underscores";
	if (kstrtou64(words[1], 10, &grant->first) || kstrtou64(words[2], 10, &grant->blocks))
		return "the first block and the number of blocks must be decimal numbers";
	if (!grant->blocks || grant->first >= size || grant->blocks > size - grant->first)
		return "the range is empty or goes past the end of the disk";
	if (strcmp(words[3], "ro") && strcmp(words[3], "rw"))
		return "the mode must be ro or rw";

	strscpy(grant->name, words[0]);
	grant->writable = !strcmp(words[3], "rw");
	return NULL;
}

static int refuse(struct device *dev, int err, const char *reason)
{
	dev_notice(dev, "refused: %s\n", reason);
	return err;
}

static int add_grant(struct device *dev, char **words, int count)
{
	struct grant *grant __free(kfree) = kzalloc(sizeof(*grant), GFP_KERNEL);
	char node[sizeof("nvme-") + GRANT_NAME_MAX];
	const char *problem;

	if (!grant)
		return -ENOMEM;
	grant->controller = dev_get_drvdata(dev);

	problem = parse_grant(grant, words, count);
	if (problem)
		return refuse(dev, -EINVAL, problem);
	if (controller_is_stopped(grant->controller))
		return refuse(dev, -ENODEV,
			      "the device has failed or was reset: unbind and bind it");
	if (find_grant(grant->name))
		return refuse(dev, -EEXIST, "there is a grant of this name already");
	if (count_grants(grant->controller) >= MAX_GRANTS)
		return refuse(dev, -ENOSPC,
			      "a disk has at most " __stringify(MAX_GRANTS) " grants");

	snprintf(node, sizeof(node), "nvme-%s", grant->name);
	grant->provider = fastcall_provider_create(node, &queue_ops, grant);
	if (IS_ERR(grant->provider))
		return PTR_ERR(grant->provider);
	list_add_tail(&no_free_ptr(grant)->node, &grants);
	return 0;
}

static void destroy_grant(struct grant *grant)
{
	fastcall_provider_destroy(grant->provider);
	list_del(&grant->node);
	kfree(grant);
}

static int revoke_grant(struct device *dev, char **words, int count)
{
	struct grant *grant = count == 1 ? find_grant(words[0]) : NULL;

	if (!grant || grant->controller != dev_get_drvdata(dev))
		return refuse(dev, -ENOENT, "expected the name of one of this disk's grants");
	destroy_grant(grant);
	return 0;
}

void grant_revoke_all(struct controller *controller)
{
	struct grant *grant, *next;

	guard(mutex)(&grants_lock);
	list_for_each_entry_safe(grant, next, &grants, node) {
		if (grant->controller == controller)
			destroy_grant(grant);
	}
}

static ssize_t store_words(struct device *dev, const char *text, size_t size,
			   int (*action)(struct device *dev, char **words, int count))
{
	char **words;
	int count, err;

	words = argv_split(GFP_KERNEL, text, &count);
	if (!words)
		return -ENOMEM;
	mutex_lock(&grants_lock);
	err = action(dev, words, count);
	mutex_unlock(&grants_lock);
	argv_free(words);
	return err ? err : (ssize_t)size;
}

static ssize_t grant_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t size)
{
	return store_words(dev, text, size, add_grant);
}
static DEVICE_ATTR_WO(grant);

static ssize_t revoke_store(struct device *dev, struct device_attribute *attr, const char *text,
			    size_t size)
{
	return store_words(dev, text, size, revoke_grant);
}
static DEVICE_ATTR_WO(revoke);

static ssize_t grants_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct grant *grant;
	int length = 0;

	guard(mutex)(&grants_lock);
	list_for_each_entry(grant, &grants, node) {
		if (grant->controller == dev_get_drvdata(dev))
			length += sysfs_emit_at(text, length, "%s %llu %llu %s\n", grant->name,
						grant->first, grant->blocks,
						grant->writable ? "rw" : "ro");
	}
	return length;
}
static DEVICE_ATTR_RO(grants);

static ssize_t blocks_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct controller *controller = dev_get_drvdata(dev);

	return sysfs_emit(text, "%llu\n", controller->blocks);
}
static DEVICE_ATTR_RO(blocks);

static ssize_t block_size_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct controller *controller = dev_get_drvdata(dev);

	return sysfs_emit(text, "%u\n", controller->block_size);
}
static DEVICE_ATTR_RO(block_size);

static struct attribute *grant_attrs[] = {
	&dev_attr_grant.attr,  &dev_attr_revoke.attr,	  &dev_attr_grants.attr,
	&dev_attr_blocks.attr, &dev_attr_block_size.attr, NULL,
};

static const struct attribute_group grant_group = {
	.attrs = grant_attrs,
};

const struct attribute_group *grant_groups[] = { &grant_group, NULL };
