// SPDX-License-Identifier: MIT
#include "store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image.h"
#include "log.h"
#include "text.h"

#define NAME_LENGTH (2 * ANYCALL_DIGEST_SIZE)

struct entry {
	char image[PATH_MAX];
	char source[PATH_MAX];
};

struct image_name store_name(const __u8 *digest)
{
	struct image_name name;

	for (int i = 0; i < ANYCALL_DIGEST_SIZE; i++)
		snprintf(name.hex + 2 * i, 3, "%02x", digest[i]);
	return name;
}

static bool is_name(const char *text)
{
	return strspn(text, "0123456789abcdef") == NAME_LENGTH && !text[NAME_LENGTH];
}

/* main() has made sure that the store's path leaves room for these. */
static void locate(struct entry *entry, const char *store, const char *name)
{
	snprintf(entry->image, sizeof(entry->image), "%s/%s", store, name);
	snprintf(entry->source, sizeof(entry->source), "%s/%s.source", store, name);
}

int store_open(const char *store, const __u8 *digest, struct fault *fault)
{
	struct entry entry;
	/* Checked by itself too, because on the way to a file a sticky directory would pass. */
	int fd = open_trusted(store, fault);

	if (fd < 0)
		return fd;
	close(fd);
	locate(&entry, store, store_name(digest).hex);
	return open_trusted(entry.image, fault);
}

int store_read(int fd, const __u8 *digest, struct anycall_image **image)
{
	struct stat status;
	ssize_t size;
	int error;

	if (fstat(fd, &status))
		return -errno;
	if (status.st_size > STORE_IMAGE_MAX)
		return -EFBIG;
	*image = malloc(status.st_size + 1);
	if (!*image)
		return -ENOMEM;
	size = pread(fd, *image, status.st_size, 0);
	error = size < 0 ? -errno : anycall_image_check(*image, size);
	if (!error && memcmp((*image)->digest, digest, ANYCALL_DIGEST_SIZE) != 0)
		error = -ENOEXEC;
	if (error)
		free(*image);
	return error;
}

static Elf_Data *find_image_section(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(elf, names, header.sh_name);

		if (name && strcmp(name, ANYCALL_IMAGE_SECTION) == 0)
			return elf_rawdata(section, NULL);
	}
	return NULL;
}

/* Returns a checked copy of the image in the executable or library @fd, and closes that. */
static struct anycall_image *extract(int fd, const char *program)
{
	struct anycall_image *image;
	Elf_Data *data;
	Elf *elf;
	int error;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	data = find_image_section(elf);
	if (!data || !data->d_buf)
		die(1, "%s has no %s section: name a program that anycall-cc has linked", program,
		    ANYCALL_IMAGE_SECTION);
	if (data->d_size > STORE_IMAGE_MAX)
		die(1, "%s: its image is over %u MiB: split the program", program,
		    STORE_IMAGE_MAX >> 20);
	image = malloc(data->d_size + 1);
	if (!image)
		die(1, "%s: %s", program, strerror(ENOMEM));
	error = anycall_image_check(memcpy(image, data->d_buf, data->d_size), data->d_size);
	elf_end(elf);
	close(fd);
	if (error) {
		free(image);
		die(1, "%s: its image is %s: build it again with this version's anycall-cc",
		    program, error == -EPROTO ? "of another version" : "damaged");
	}
	return image;
}

static void make_store(const char *store)
{
	char path[PATH_MAX];
	struct fault fault;
	int fd;

	for (size_t end = 1; store[end - 1]; end++) {
		if (store[end] && store[end] != '/')
			continue;
		snprintf(path, sizeof(path), "%.*s", (int)end, store);
		if (mkdir(path, 0755) && errno != EEXIST)
			die(1, "cannot create %s: %s", path, strerror(errno));
	}
	fd = open_trusted(store, &fault);
	if (fd < 0)
		die(1, "%s: the store must be where only root can write", fault.text);
	close(fd);
}

/* The service sees the old file, or none, or the whole of the new one. */
static int write_image(const char *path, const struct anycall_image *image)
{
	char temporary[PATH_MAX + sizeof(".XXXXXX")];
	int fd, error = 0;

	snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path);
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	errno = ENOSPC;
	if (write(fd, image, image->size) != image->size || fchmod(fd, 0644) || fsync(fd) ||
	    rename(temporary, path)) {
		error = -errno;
		unlink(temporary);
	}
	close(fd);
	return error;
}

static void print_entry(const char *store, const char *name)
{
	char source[PATH_MAX] = "";
	struct entry entry;

	locate(&entry, store, name);
	if (readlink(entry.source, source, sizeof(source) - 1) < 0)
		strcpy(source, "-");
	anycall_make_printable(source);
	printf("%s  %s\n", name, source);
}

void store_install(const char *store, const char *program)
{
	struct anycall_image *image;
	struct image_name name;
	char source[PATH_MAX];
	struct fault fault;
	struct entry entry;
	int fd, error;

	fd = open_trusted(program, &fault);
	if (fd == -EPERM)
		die(1,
		    "%s, so others could have changed %s: first put it where only root can write",
		    fault.text, program);
	if (fd < 0)
		die(1, "%s", fault.text);
	image = extract(fd, program);
	name = store_name(image->digest);
	make_store(store);
	locate(&entry, store, name.hex);
	error = write_image(entry.image, image);
	free(image);
	if (error)
		die(1, "cannot write %s: %s", entry.image, strerror(-error));
	unlink(entry.source);
	if (!realpath(program, source) || symlink(source, entry.source))
		die(1, "cannot write %s: %s", entry.source, strerror(errno));
	print_entry(store, name.hex);
}

void store_remove(const char *store, const char *what)
{
	struct entry entry;

	if (is_name(what)) {
		locate(&entry, store, what);
	} else {
		int fd = open(what, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		struct anycall_image *image;

		if (fd < 0)
			die(1, "%s: %s: give a digest from \"anycalld list\"", what,
			    strerror(errno));
		image = extract(fd, what);
		locate(&entry, store, store_name(image->digest).hex);
		free(image);
	}
	if (unlink(entry.image) == 0)
		unlink(entry.source);
	else if (errno == ENOENT)
		die(1, "%s is not installed: \"anycalld list\" shows what is", what);
	else
		die(1, "cannot remove %s: %s", entry.image, strerror(errno));
}

static int is_image(const struct dirent *entry)
{
	return is_name(entry->d_name);
}

void store_list(const char *store)
{
	struct dirent **entries = NULL;
	int count = scandir(store, &entries, is_image, alphasort);

	if (count < 0 && errno != ENOENT)
		die(1, "cannot read %s: %s", store, strerror(errno));
	for (int i = 0; i < count; i++) {
		print_entry(store, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}
