/* SPDX-License-Identifier: MIT */
/* The ELF files that the profiled processes map. Each is opened once, for all of them. */
#ifndef PROFILE_OBJECT_H
#define PROFILE_OBJECT_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "record.h"
#include "util.h"

#define MAX_OBJECTS 2048

struct object {
	uint32_t id; /* from 1 */
	char *path;
	const char *name; /* the last component of the path */
	bool is_vdso;
	bool is_runtime; /* libc and its like, which the user does not rebuild */
	/* Held from first sight, since the file may be deleted. -1 if it could not be opened. */
	int fd;
	bool loaded;
	Elf *elf;
	Dwarf_CFI *cfi; /* of .eh_frame */
	Dwarf *dwarf; /* only if it has a .debug_frame that can be read in place */
	bool lacks_tables; /* for some code that was on a stack */
};

struct objects {
	struct object **all;
	size_t count;
	struct index by_identity;
	bool overflowed;
};

/* Returns NULL beyond MAX_OBJECTS. */
struct object *objects_get(struct objects *objects, const struct mapping_record *mapping);
void objects_free(struct objects *objects);

/* Addresses below are the ELF file's own, before relocation. */

/* Fills in elf, cfi and dwarf, as far as the file allows. */
void object_load(struct object *object);
/* Gives back their memory. */
void object_unload(struct object *object);
uint64_t object_address(struct object *object, uint64_t file_offset);
/* Returns NULL unless the file holds the whole range. */
const uint8_t *object_bytes(struct object *object, uint64_t address, uint64_t size);
/* Finds the function around an address from the unwind table, which strip(1) leaves. */
bool object_function(struct object *object, uint64_t address, uint64_t *start, uint64_t *end);

#endif /* PROFILE_OBJECT_H */
