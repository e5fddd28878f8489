// SPDX-License-Identifier: GPL-2.0
/* Commits the fault that its parameter names, to show that the debug kernel notices. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

static char *fault = "";
module_param(fault, charp, 0);

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);
static DEFINE_SPINLOCK(spinlock);
static int width = 32, sink;

static void use_after_free(void)
{
	int *freed = kzalloc(sizeof(*freed), GFP_KERNEL), *alias = freed;

	OPTIMIZER_HIDE_VAR(alias);
	kfree(freed);
	WRITE_ONCE(sink, READ_ONCE(*alias));
}

static void wide_shift(void)
{
	WRITE_ONCE(sink, 1 << READ_ONCE(width));
}

static void take_both(struct mutex *outer, struct mutex *inner)
{
	guard(mutex)(outer);
	guard(mutex)(inner);
}

static void lock_inversion(void)
{
	take_both(&first, &second);
	take_both(&second, &first);
}

static void sleep_in_atomic(void)
{
	guard(spinlock)(&spinlock);
	might_sleep();
}

/* A stale copy of a pointer can hide an object or two from the scan. */
static void leak(void)
{
	for (int i = 0; i < 16; i++) {
		void *lost = kzalloc(100, GFP_KERNEL);

		OPTIMIZER_HIDE_VAR(lost);
	}
}

static const struct {
	const char *name;
	void (*commit)(void);
} faults[] = {
	{ "use_after_free", use_after_free },
	{ "wide_shift", wide_shift },
	{ "lock_inversion", lock_inversion },
	{ "sleep_in_atomic", sleep_in_atomic },
	{ "leak", leak },
};

static int __init faulty_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		if (!strcmp(fault, faults[i].name)) {
			faults[i].commit();
			return 0;
		}
	}
	return -EINVAL;
}
module_init(faulty_init);

MODULE_DESCRIPTION("Faults for the debug kernel to find");
MODULE_LICENSE("GPL");
