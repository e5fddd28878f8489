// SPDX-License-Identifier: MIT
/* Before version 1.3, libbpf follows the type ids and names in BTF without checking them. */
#include <bpf/btf.h>

#include "object.h"

/* The kernel gives up on a chain of typedefs, qualifiers and arrays at the same length. */
#define CHAIN_MAX 32

/* Each record that follows a type starts with, or holds, a name and a type id. */
struct records {
	size_t words;
	int name; /* the index of the word, or -1 */
	int type;
};

static struct records records_of(const struct btf_type *type)
{
	switch (btf_kind(type)) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return (struct records){ 3, 0, 1 };
	case BTF_KIND_FUNC_PROTO:
		return (struct records){ 2, 0, 1 };
	case BTF_KIND_ENUM:
		return (struct records){ 2, 0, -1 };
	case BTF_KIND_ENUM64:
		return (struct records){ 3, 0, -1 };
	case BTF_KIND_DATASEC:
		return (struct records){ 3, -1, 0 };
	default:
		return (struct records){ 0, -1, -1 };
	}
}

/* The type that @type is made from, or 0, which is void. */
static __u32 base_of(const struct btf_type *type)
{
	if (btf_is_array(type))
		return btf_array(type)->type;
	if (btf_is_mod(type) || btf_is_ptr(type) || btf_is_typedef(type) || btf_is_var(type) ||
	    btf_is_func(type) || btf_is_func_proto(type) || btf_is_decl_tag(type))
		return type->type;
	return 0;
}

static bool chain_ends(const struct btf *btf, __u32 id)
{
	for (int length = 0; id && length <= CHAIN_MAX; length++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!type)
			return false;
		id = base_of(type);
	}
	return !id;
}

static bool is_sound(const struct btf *btf, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	const struct records records = records_of(type);
	const __u32 *word = (const __u32 *)(type + 1);

	if (!btf__str_by_offset(btf, type->name_off) || !chain_ends(btf, id))
		return false;
	if (btf_is_func(type) && !btf_is_func_proto(btf__type_by_id(btf, type->type)))
		return false;
	for (int i = 0; records.words && i < btf_vlen(type); i++, word += records.words) {
		if (records.name >= 0 && !btf__str_by_offset(btf, word[records.name]))
			return false;
		if (records.type >= 0 && !btf__type_by_id(btf, word[records.type]))
			return false;
	}
	return true;
}

const char *anycall_check_btf(const void *data, size_t size)
{
	struct btf *btf = btf__new(data, size);
	bool sound = btf;

	for (__u32 id = 1; sound && id < btf__type_cnt(btf); id++)
		sound = is_sound(btf, id);
	btf__free(btf);
	return sound ? NULL : "its type information is malformed";
}
