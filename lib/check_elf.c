// SPDX-License-Identifier: MIT
/*
 * libbpf trusts many of the indices in an object, and crashes on a damaged one. So every
 * index that it will follow is checked here first, along with what makes an object ours.
 */
#include <elf.h>
#include <errno.h>
#include <string.h>

#include <anycall/object.h>

#include "object.h"

struct elf {
	const char *data;
	size_t size;
	const Elf64_Shdr *sections;
	size_t nr_sections;
	const Elf64_Shdr *names;
	const Elf64_Shdr *symbols;
};

static bool fits(__u64 offset, __u64 size, __u64 limit)
{
	return offset <= limit && size <= limit - offset;
}

static const void *contents(const struct elf *elf, const Elf64_Shdr *section)
{
	return elf->data + section->sh_offset;
}

static bool is_table(const Elf64_Shdr *section, size_t entry_size)
{
	return section->sh_entsize == entry_size && section->sh_size % entry_size == 0 &&
	       section->sh_offset % sizeof(__u64) == 0;
}

static const Elf64_Shdr *string_table(const struct elf *elf, size_t index)
{
	const Elf64_Shdr *table;

	if (index >= elf->nr_sections)
		return NULL;
	table = &elf->sections[index];
	if (table->sh_type != SHT_STRTAB || !table->sh_size ||
	    elf->data[table->sh_offset + table->sh_size - 1])
		return NULL;
	return table;
}

static const Elf64_Shdr *find_section(const struct elf *elf, const char *name)
{
	const char *names = contents(elf, elf->names);

	for (size_t i = 1; i < elf->nr_sections; i++)
		if (elf->sections[i].sh_type == SHT_PROGBITS &&
		    strcmp(names + elf->sections[i].sh_name, name) == 0)
			return &elf->sections[i];
	return NULL;
}

static const char *check_sections(struct elf *elf, const Elf64_Ehdr *header)
{
	if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shoff % sizeof(__u64) ||
	    !fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), elf->size))
		return "its section table is cut off or misplaced";
	elf->sections = (const Elf64_Shdr *)(elf->data + header->e_shoff);
	elf->nr_sections = header->e_shnum;

	for (size_t i = 0; i < elf->nr_sections; i++) {
		const Elf64_Shdr *section = &elf->sections[i];
		bool stored = section->sh_type != SHT_NOBITS;

		if (stored ? !fits(section->sh_offset, section->sh_size, elf->size) :
			     section->sh_size > INT32_MAX)
			return "a section lies outside the file";
		if ((section->sh_flags & SHF_EXECINSTR) &&
		    (section->sh_type != SHT_PROGBITS ||
		     section->sh_size % sizeof(struct bpf_insn)))
			return "a section of code does not hold whole instructions";
		if (section->sh_type == SHT_SYMTAB && !elf->symbols)
			elf->symbols = section;
	}
	elf->names = string_table(elf, header->e_shstrndx);
	if (!elf->names)
		return "its sections have no names";
	for (size_t i = 0; i < elf->nr_sections; i++)
		if (elf->sections[i].sh_name >= elf->names->sh_size)
			return "a section has no name";
	return NULL;
}

static const char *check_symbols(const struct elf *elf)
{
	const Elf64_Shdr *table = elf->symbols;
	const Elf64_Shdr *names = table ? string_table(elf, table->sh_link) : NULL;
	const Elf64_Sym *symbols;

	if (!names || !is_table(table, sizeof(*symbols)))
		return "it has no symbol table";
	symbols = contents(elf, table);
	for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++) {
		const Elf64_Sym *symbol = &symbols[i];

		if (symbol->st_name >= names->sh_size)
			return "a symbol has no name";
		if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
			continue;
		if (symbol->st_shndx >= elf->nr_sections ||
		    !fits(symbol->st_value, symbol->st_size,
			  elf->sections[symbol->st_shndx].sh_size))
			return "a symbol lies outside its section";
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    (symbol->st_value | symbol->st_size) % sizeof(struct bpf_insn))
			return "a function does not hold whole instructions";
	}
	return NULL;
}

static const char *check_relocations(const struct elf *elf, const Elf64_Shdr *table)
{
	const Elf64_Rel *relocations = contents(elf, table);
	const Elf64_Shdr *target;
	size_t span;

	if (!is_table(table, sizeof(*relocations)) || table->sh_info >= elf->nr_sections)
		return "a relocation table is malformed";
	target = &elf->sections[table->sh_info];
	if (!(target->sh_flags & SHF_ALLOC))
		return NULL;
	/* Code always has an instruction after a relocated one, and libbpf may write to both. */
	span = target->sh_flags & SHF_EXECINSTR ? 2 * sizeof(struct bpf_insn) : sizeof(__u32);
	for (size_t i = 0; i < table->sh_size / sizeof(*relocations); i++)
		if (ELF64_R_SYM(relocations[i].r_info) >=
			    elf->symbols->sh_size / sizeof(Elf64_Sym) ||
		    !fits(relocations[i].r_offset, span, target->sh_size))
			return "a relocation points nowhere";
	return NULL;
}

static const char *check_structure(struct elf *elf, const Elf64_Ehdr *header)
{
	const char *fault = check_sections(elf, header) ?: check_symbols(elf);
	const Elf64_Shdr *btf;

	for (size_t i = 0; !fault && i < elf->nr_sections; i++)
		if (elf->sections[i].sh_type == SHT_REL)
			fault = check_relocations(elf, &elf->sections[i]);
	if (fault)
		return fault;
	btf = find_section(elf, ".BTF");
	return btf ? anycall_check_btf(contents(elf, btf), btf->sh_size) : NULL;
}

static int check_abi(const struct elf *elf, const char *name)
{
	const Elf64_Shdr *section = find_section(elf, ANYCALL_ABI_SECTION);
	__u32 version;

	if (!section || section->sh_size < sizeof(version))
		return anycall_fail(
			-ENOEXEC, name,
			"not an AnyCall object: include <anycall/bpf.h> and rebuild it");
	for (size_t at = 0; at + sizeof(version) <= section->sh_size; at += sizeof(version)) {
		memcpy(&version, elf->data + section->sh_offset + at, sizeof(version));
		if (version != ANYCALL_ABI_VERSION)
			return anycall_fail(
				-EPROTO, name,
				"built for ABI version %u, but this is version %u: rebuild it with the installed headers",
				version, ANYCALL_ABI_VERSION);
	}
	return 0;
}

/* The kernel would refuse too, but in words that do not say what to write. */
static int check_license(const struct elf *elf, const char *name)
{
	static const char *const compatible[] = {
		"GPL",		"GPL v2",	"GPL and additional rights",
		"Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL",
	};
	const Elf64_Shdr *section = find_section(elf, "license");

	for (size_t i = 0; section && i < sizeof(compatible) / sizeof(compatible[0]); i++) {
		const char *license = contents(elf, section);
		size_t length = strnlen(license, section->sh_size);

		if (length == strlen(compatible[i]) && memcmp(license, compatible[i], length) == 0)
			return 0;
	}
	return anycall_fail(
		-ENOEXEC, name,
		"the kernel demands a GPL-compatible licence: declare one, as in char LICENSE[] SEC(\"license\") = \"Dual MIT/GPL\"");
}

int anycall_check_elf(const struct anycall *object)
{
	struct elf elf = { .data = object->data, .size = object->size };
	const Elf64_Ehdr *header = object->data;
	const char *fault;

	if (object->size < sizeof(*header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_type != ET_REL || header->e_machine != EM_BPF)
		return anycall_fail(-ENOEXEC, object->name,
				    "not a BPF object: build one with \"clang -target bpf -c\"");
	fault = check_structure(&elf, header);
	if (fault)
		return anycall_fail_corrupt(object, fault);
	return check_abi(&elf, object->name) ?: check_license(&elf, object->name);
}
