// SPDX-License-Identifier: MIT
/*
 * libdwfl finds separate debug files. Look-ups are done here: its own take time in proportion
 * to the symbol table, and before elfutils 0.191 they need .debug_aranges, which Clang omits.
 */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "debuginfo.h"

#define MAX_NESTING 256

struct unit {
	uint64_t start, end;
	Dwarf_Die die;
	Dwarf_Die split; /* holds the functions; differs under -gsplit-dwarf */
};

struct debuginfo {
	Dwfl *dwfl;
	struct symbol *symbols;
	size_t symbol_count;
	struct unit *units;
	size_t unit_count;
	bool is_static;
};

/* Among aliases, the one that a programmer would write comes first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (strspn(a->name, "_") != strspn(b->name, "_"))
		return (int)(strspn(a->name, "_") - strspn(b->name, "_"));
	return (int)(strlen(a->name) - strlen(b->name)) ?: strcmp(a->name, b->name);
}

static void read_symbols(struct debuginfo *info, Dwfl_Module *module)
{
	int count = dwfl_module_getsymtab(module);
	size_t kept = 0;

	for (int i = 1; i < count; i++) {
		GElf_Addr start;
		GElf_Sym sym;
		const char *name =
			dwfl_module_getsym_info(module, i, &sym, &start, NULL, NULL, NULL);

		if (!name || !sym.st_size || GELF_ST_TYPE(sym.st_info) != STT_FUNC ||
		    sym.st_shndx == SHN_UNDEF)
			continue;
		*append(info->symbols, info->symbol_count) =
			(struct symbol){ name, start, start + sym.st_size,
					 name[0] == '_' && name[1] != 'Z' && name[1] != 'R' };
		info->is_static |= !strcmp(name, "__libc_start_main");
	}
	if (!info->symbols)
		return;

	qsort(info->symbols, info->symbol_count, sizeof(*info->symbols), compare_symbols);
	for (size_t i = 1; i < info->symbol_count; i++) {
		if (info->symbols[i].start == info->symbols[kept].start)
			info->symbols[kept].is_reserved |= info->symbols[i].is_reserved;
		else
			info->symbols[++kept] = info->symbols[i];
	}
	info->symbol_count = kept + 1;
}

static void read_units(struct debuginfo *info, Dwfl_Module *module)
{
	Dwarf_Addr bias, base, start, end;
	Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
	Dwarf_Die die, split;
	Dwarf_CU *cu = NULL;
	uint8_t type;

	while (dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, &split)) {
		if (type != DW_UT_skeleton || !split.addr)
			split = die;
		for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
			/* The linker leaves the ranges of discarded code at 0. */
			if (start)
				*append(info->units, info->unit_count) =
					(struct unit){ start, end, die, split };
		}
	}
}

struct debuginfo *debuginfo_open(const struct object *object)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};
	struct debuginfo *info = xcalloc(1, sizeof(*info));
	int fd = fcntl(object->fd, F_DUPFD_CLOEXEC, 0);
	Dwfl_Module *module;

	if (fd < 0)
		return info;
	/* At base 0, so that addresses are the file's own. */
	info->dwfl = dwfl_begin(&callbacks);
	module = info->dwfl ? dwfl_report_elf(info->dwfl, object->name, object->path, fd, 0, true) :
			      NULL;
	if (!module) {
		close(fd);
		return info;
	}
	dwfl_report_end(info->dwfl, NULL, NULL);
	read_symbols(info, module);
	if (!object->is_runtime)
		read_units(info, module);
	return info;
}

void debuginfo_close(struct debuginfo *info)
{
	dwfl_end(info->dwfl);
	free(info->symbols);
	free(info->units);
	free(info);
}

bool debuginfo_has_dwarf(const struct debuginfo *info)
{
	return info->unit_count;
}

bool debuginfo_is_static(const struct debuginfo *info)
{
	return info->is_static;
}

const struct symbol *debuginfo_symbol(const struct debuginfo *info, uint64_t address)
{
	size_t low = 0, high = info->symbol_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (info->symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < info->symbols[low - 1].end ? &info->symbols[low - 1] : NULL;
}

static int number_of(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? 0 :
										      (int)value;
}

/* dwarf_decl_file() rejects file 0, which is the main source file since DWARF 5. */
static const char *file_of(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (version < 5 && !index) || dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

static bool is_function(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine;
}

/* Appends the functions below @parent that hold the address. Returns the new count. */
static size_t descend(Dwarf_Die *parent, uint64_t address, struct scope *scopes, size_t count,
		      int nesting)
{
	Dwarf_Die die;

	if (count == MAX_SCOPES || nesting == MAX_NESTING || dwarf_child(parent, &die))
		return count;
	do {
		if (dwarf_tag(&die) == DW_TAG_namespace) {
			size_t found = descend(&die, address, scopes, count, nesting + 1);

			if (found > count)
				return found;
		} else if (dwarf_haspc(&die, address) > 0) {
			if (is_function(&die))
				scopes[count++] = (struct scope){ .die = die };
			return descend(&die, address, scopes, count, nesting + 1);
		}
	} while (!dwarf_siblingof(&die, &die));
	return count;
}

size_t debuginfo_scopes(struct debuginfo *info, uint64_t address, struct scope scopes[MAX_SCOPES])
{
	struct unit *unit = NULL;
	size_t count;

	for (size_t i = 0; i < info->unit_count && !unit; i++) {
		if (address >= info->units[i].start && address < info->units[i].end)
			unit = &info->units[i];
	}
	count = unit ? descend(&unit->split, address, scopes, 0, 0) : 0;

	for (size_t i = 0; i < count; i++) {
		struct scope *scope = &scopes[i];

		scope->name = dwarf_diename(&scope->die);
		scope->file = file_of(&scope->die, DW_AT_decl_file);
		scope->line = number_of(&scope->die, DW_AT_decl_line);
		if (i + 1 < count) {
			scope->at_file = file_of(&scopes[i + 1].die, DW_AT_call_file);
			scope->at_line = number_of(&scopes[i + 1].die, DW_AT_call_line);
		} else {
			Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);

			scope->at_file = dwarf_linesrc(line, NULL, NULL);
			dwarf_lineno(line, &scope->at_line);
		}
	}
	return count;
}
