// SPDX-License-Identifier: MIT
#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "object.h"

static const char *const runtime_prefixes[] = {
	"[vdso]",   "ld-linux",	     "ld-musl",	     "libc.so",	  "libdl.so",	 "libm.so",
	"librt.so", "libpthread.so", "libstdc++.so", "libc++.so", "libgcc_s.so", "libanycall",
};

static char *join_path(const struct mapping_record *mapping)
{
	size_t size = MIN(mapping->names_size, sizeof(mapping->names));
	char *path = xcalloc(size + 2, 1);

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(mapping->names + at, size - at - 1);
		path[size - at - length - 1] = '/';
		memcpy(path + size - at - length, mapping->names + at, length);
	}
	return path;
}

/* Inode numbers cannot be compared: stat() gives others on overlayfs and on FUSE. */
static bool is_same(const struct stat *st, const struct file_identity *identity)
{
	return S_ISREG(st->st_mode) && st->st_size == identity->size &&
	       (!identity->mtime || st->st_mtime == identity->mtime);
}

/* The paths through /proc reach into containers, and to deleted files. */
static int open_mapped(const struct mapping_record *mapping, const char *path)
{
	char *paths[] = {
		xprintf("%s", path),
		xprintf("/proc/%u/root%s", mapping->pid, path),
		xprintf("/proc/%u/map_files/%llx-%llx", mapping->pid, mapping->start, mapping->end),
	};
	struct stat st;
	int fd = -1;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (fd < 0 && !stat(paths[i], &st) && is_same(&st, &mapping->identity))
			fd = open(paths[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		free(paths[i]);
	}
	return fd;
}

/* Every 64-bit process has the same vDSO as ours. */
static int open_vdso(void)
{
	const Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0 &&
	    write(fd, header, header->e_shoff + header->e_shnum * header->e_shentsize) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

static struct object *create(const struct mapping_record *mapping, char *path)
{
	struct object *object = xcalloc(1, sizeof(*object));

	object->path = path;
	object->name = basename(path);
	object->is_vdso = mapping->type == RECORD_VDSO;
	object->fd = object->is_vdso ? open_vdso() : open_mapped(mapping, path);
	for (size_t i = 0; i < ARRAY_SIZE(runtime_prefixes); i++) {
		if (!strncmp(object->name, runtime_prefixes[i], strlen(runtime_prefixes[i])))
			object->is_runtime = true;
	}
	return object;
}

struct object *objects_get(struct objects *objects, const struct mapping_record *mapping)
{
	char *path = mapping->type == RECORD_VDSO ? xprintf("[vdso]") : join_path(mapping);
	uint64_t key = hash_string(mapping->identity.inode, path);
	struct object *object;
	uint32_t id;

	key = hash_string(key + mapping->identity.size, "") + mapping->identity.mtime;
	id = index_get(&objects->by_identity, key);
	if (id || objects->count == MAX_OBJECTS) {
		objects->overflowed |= !id;
		free(path);
		return id ? objects->all[id - 1] : NULL;
	}

	object = create(mapping, path);
	objects->all = grow(objects->all, objects->count, sizeof(struct object *));
	objects->all[objects->count++] = object;
	object->id = objects->count;
	index_add(&objects->by_identity, key, object->id);
	return object;
}

void objects_free(struct objects *objects)
{
	for (size_t i = 0; i < objects->count; i++) {
		struct object *object = objects->all[i];

		object_unload(object);
		if (object->fd >= 0)
			close(object->fd);
		free(object->path);
		free(object);
	}
	free(objects->all);
	index_free(&objects->by_identity);
}

/* libdw would unpack every compressed section, which has no bound. */
static bool has_debug_frame(Elf *elf)
{
	Elf_Scn *section = NULL;
	bool found = false;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	while ((section = elf_nextscn(elf, section))) {
		const char *name;
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED)
			return false;
		name = elf_strptr(elf, names, header.sh_name);
		found |= name && !strcmp(name, ".debug_frame");
	}
	return found;
}

void object_load(struct object *object)
{
	if (object->loaded || object->fd < 0)
		return;
	object->loaded = true;
	elf_version(EV_CURRENT);
	object->elf = elf_begin(object->fd, ELF_C_READ_MMAP, NULL);
	object->cfi = dwarf_getcfi_elf(object->elf);
	if (has_debug_frame(object->elf))
		object->dwarf = dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
}

void object_unload(struct object *object)
{
	dwarf_cfi_end(object->cfi);
	dwarf_end(object->dwarf);
	elf_end(object->elf);
	object->dwarf = NULL;
	object->cfi = NULL;
	object->elf = NULL;
	object->loaded = false;
}

/* Steps through the segments of one type. *cursor starts at 0. */
static bool next_segment(struct object *object, uint32_t type, int *cursor, GElf_Phdr *segment)
{
	object_load(object);
	while (gelf_getphdr(object->elf, (*cursor)++, segment)) {
		if (segment->p_type == type)
			return true;
	}
	return false;
}

uint64_t object_address(struct object *object, uint64_t file_offset)
{
	GElf_Phdr segment;

	for (int cursor = 0; next_segment(object, PT_LOAD, &cursor, &segment);) {
		if (file_offset - segment.p_offset < segment.p_filesz)
			return file_offset - segment.p_offset + segment.p_vaddr;
	}
	return file_offset;
}

static bool segment_at(struct object *object, uint64_t address, GElf_Phdr *segment)
{
	for (int cursor = 0; next_segment(object, PT_LOAD, &cursor, segment);) {
		if (address - segment->p_vaddr < segment->p_filesz)
			return true;
	}
	return false;
}

const uint8_t *object_bytes(struct object *object, uint64_t address, uint64_t size)
{
	GElf_Phdr segment;
	const char *file;
	size_t file_size;
	uint64_t offset;

	if (!segment_at(object, address, &segment))
		return NULL;
	file = elf_rawfile(object->elf, &file_size);
	offset = address - segment.p_vaddr + segment.p_offset;
	if (!file || offset > file_size || size > file_size - offset)
		return NULL;
	return (const uint8_t *)file + offset;
}

/* .eh_frame_hdr, in the one encoding that linkers write. Entries are sorted by start. */
struct unwind_table {
	uint8_t version, pointer_encoding, count_encoding, entry_encoding;
	int32_t eh_frame;
	uint32_t count;
	struct {
		int32_t start, fde;
	} __attribute__((packed)) entries[];
} __attribute__((packed));

bool object_function(struct object *object, uint64_t address, uint64_t *start, uint64_t *end)
{
	const struct unwind_table *table;
	GElf_Phdr header, code;
	uint32_t low = 0, high;
	int cursor = 0;

	if (!next_segment(object, PT_GNU_EH_FRAME, &cursor, &header) ||
	    !segment_at(object, address, &code))
		return false;
	table = (const void *)object_bytes(object, header.p_vaddr, sizeof(*table));
	if (!table || table->version != 1 || (table->pointer_encoding & 7) != DW_EH_PE_udata4 ||
	    table->count_encoding != DW_EH_PE_udata4 ||
	    table->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    !object_bytes(object, header.p_vaddr,
			  sizeof(*table) + table->count * sizeof(table->entries[0])))
		return false;

	for (high = table->count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (header.p_vaddr + table->entries[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*start = header.p_vaddr + table->entries[low - 1].start;
	*end = code.p_vaddr + code.p_filesz;
	if (low < table->count)
		*end = MIN(*end, header.p_vaddr + table->entries[low].start);
	return address < *end;
}
