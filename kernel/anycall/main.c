// SPDX-License-Identifier: GPL-2.0
/*
 * AnyCall: system calls from verified BPF programs.
 *
 * main.c     the device and its sessions
 * vet.c      which programs may be attached
 * run.c      the run ioctl
 * calls.c    a kfunc for each system call: the fast path
 * guard.c    seccomp, audit, signals and task work: the slow path
 * seccomp.c  evaluating filters
 * window.c   memory shared with the process
 * memory.c   all other user memory
 * kfuncs.c   registration, and ids for loaders
 * symbols.c  kernel functions that are not exported
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "anycall.h"
#include "symbols.h"

static int anycall_open(struct inode *inode, struct file *file)
{
	struct anycall_session *session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);

	if (!session)
		return -ENOMEM;
	mutex_init(&session->lock);
	file->private_data = session;
	return 0;
}

static struct bpf_prog ***page_of_program(struct anycall_session *session, u32 index)
{
	return &session->programs[index / ANYCALL_PROGRAMS_PER_PAGE];
}

static int anycall_release(struct inode *inode, struct file *file)
{
	struct anycall_session *session = file->private_data;

	for (u32 i = 0; i < session->nr_programs; i++)
		anycall_put_vetted((*page_of_program(session, i))[i % ANYCALL_PROGRAMS_PER_PAGE]);
	for (size_t i = 0; i < ARRAY_SIZE(session->programs); i++)
		kfree(session->programs[i]);
	anycall_window_release(session);
	if (session->mm)
		mmdrop(session->mm);
	mutex_destroy(&session->lock);
	kfree(session);
	return 0;
}

static ssize_t anycall_read(struct file *file, char __user *buffer, size_t size, loff_t *offset)
{
	const size_t denied_at = offsetof(struct anycall_info, denied);
	u32 denied = anycall_seccomp_denied();

	if (!size)
		return -ENOANO;
	size = min(size, sizeof(anycall_info));
	if (copy_to_user(buffer, &anycall_info, size))
		return -EFAULT;
	if (size > denied_at &&
	    copy_to_user(buffer + denied_at, &denied, min(size - denied_at, sizeof(denied))))
		return -EFAULT;
	return size;
}

/* Takes over the reference to @prog, and returns its index. */
static int attach(struct anycall_session *session, struct bpf_prog *prog)
{
	u32 index = session->nr_programs;
	struct bpf_prog ***page;

	lockdep_assert_held(&session->lock);
	if (index == ANYCALL_PROGRAMS_MAX)
		return -E2BIG;
	page = page_of_program(session, index);
	if (!*page)
		*page = kzalloc(PAGE_SIZE, GFP_KERNEL_ACCOUNT);
	if (!*page)
		return -ENOMEM;
	(*page)[index % ANYCALL_PROGRAMS_PER_PAGE] = prog;
	/* Pairs with the acquire in find_program(). */
	smp_store_release(&session->nr_programs, index + 1);
	return index;
}

static long ioctl_attach(struct anycall_session *session, struct anycall_attach __user *user)
{
	struct anycall_attach request;
	struct bpf_prog *prog;
	int result = 0;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	if (request.abi_version != ANYCALL_ABI_VERSION)
		return -EPROTO;
	prog = anycall_get_vetted(request.prog_fd);
	if (IS_ERR(prog))
		return PTR_ERR(prog);

	/* The owner can hold the lock through a page fault. A service must not wait for that. */
	if (!mutex_trylock(&session->lock))
		result = READ_ONCE(session->mm) && READ_ONCE(session->mm) != current->mm ?
				 -EBUSY :
				 mutex_lock_killable(&session->lock);
	if (!result) {
		result = attach(session, prog);
		mutex_unlock(&session->lock);
	}
	if (result < 0)
		anycall_put_vetted(prog);
	return result;
}

/* Out of line, or every run would pay for its stack frame. */
noinline long anycall_ioctl_setup(struct file *file, unsigned int command, void __user *user)
{
	if (command == ANYCALL_IOC_ATTACH)
		return ioctl_attach(file->private_data, user);
	if (command == ANYCALL_IOC_WINDOW)
		return anycall_ioctl_window(file->private_data, user);
	return -ENOTTY;
}

static const struct file_operations anycall_fops = {
	.owner = THIS_MODULE,
	.open = anycall_open,
	.release = anycall_release,
	.read = anycall_read,
	.unlocked_ioctl = anycall_ioctl,
};

/* Open to all: a session can do nothing until somebody with CAP_SYS_ADMIN loads a program. */
static struct miscdevice anycall_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "anycall",
	.fops = &anycall_fops,
	.mode = 0666,
};

static int __init anycall_init(void)
{
	int err;

	/* Neither it nor its complement may be 0, or a kernel address. */
	anycall_cookie = (get_random_u64() & ~BIT(62)) | BIT(61);

	err = anycall_symbols_init();
	if (err)
		return err;
	err = anycall_calls_init();
	if (err)
		return err;
	err = anycall_seccomp_init();
	if (err)
		return err;
	anycall_vet_init();
	err = anycall_kfuncs_init();
	if (err)
		return err;
	return misc_register(&anycall_device);
}
module_init(anycall_init);

static void __exit anycall_exit(void)
{
	misc_deregister(&anycall_device);
}
module_exit(anycall_exit);

MODULE_DESCRIPTION("System calls from verified BPF programs");
MODULE_LICENSE("GPL");
