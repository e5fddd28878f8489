/* SPDX-License-Identifier: MIT */
/* The symbols and DWARF of one object, wherever they are installed. */
#ifndef PROFILE_DEBUGINFO_H
#define PROFILE_DEBUGINFO_H

#include "object.h"

#define MAX_SCOPES 32

struct debuginfo;

struct symbol {
	const char *name;
	uint64_t start, end;
	bool is_reserved; /* has a name that only the C library may use */
};

/* A function around an address: the real one, or one inlined into it. */
struct scope {
	Dwarf_Die die;
	const char *name;
	const char *file; /* of the definition */
	int line;
	const char *at_file; /* where in this function the address is */
	int at_line;
};

/* Skips the DWARF of the runtime, which is large and of no use. Never returns NULL. */
struct debuginfo *debuginfo_open(const struct object *object);
/* Frees the strings that were handed out. */
void debuginfo_close(struct debuginfo *info);

bool debuginfo_has_dwarf(const struct debuginfo *info);
/* Whether the C library is linked into the object. */
bool debuginfo_is_static(const struct debuginfo *info);
const struct symbol *debuginfo_symbol(const struct debuginfo *info, uint64_t address);
/* Stores the scopes, outermost first, and returns how many. */
size_t debuginfo_scopes(struct debuginfo *info, uint64_t address, struct scope scopes[MAX_SCOPES]);

#endif /* PROFILE_DEBUGINFO_H */
