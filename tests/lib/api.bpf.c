// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The programs of api.c. Between them they use every kind of section and relocation. */
#include <anycall/bpf.h>

char LICENSE[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u64);
} table SEC(".maps");

__u64 total;
__u64 step = 5;
const volatile __u64 primes[4] = { 2, 3, 5, 7 };

SEC("syscall") int reverse(struct anycall_context *context)
{
#pragma unroll
	for (int i = 0; i < 4; i++) {
		__u64 word = context->word[i];

		context->word[i] = context->word[7 - i];
		context->word[7 - i] = word;
	}
	return -42;
}

/* Only a spent budget leaves the loop, until the third round. */
SEC("syscall") int spin(volatile struct anycall_context *context)
{
	context->word[0]++;
	anycall_while(context->word[0] < 3)
		context->word[1]++;
	return 0;
}

static __noinline long own_thread(void)
{
	return gettid();
}

__noinline int prime(__u64 index)
{
	return primes[index % 4];
}

SEC("syscall") int thread_id(void)
{
	return own_thread();
}

SEC("syscall") int globals(struct anycall_context *context)
{
	__u32 key = 1;
	__u64 *value = bpf_map_lookup_elem(&table, &key);

	total += step * prime(context->word[0]);
	if (value)
		*value += total;
	return total;
}

/* Copies word[2] bytes from one file to another twice, with word[3] as the sixth argument. */
SEC("syscall") int six_arguments(struct anycall_context *context)
{
	__u64 *word = context->word;

	word[4] = copy_file_range(word[0], 0, word[1], 0, word[2], word[3]);
	word[5] = anycall_syscall(__NR_copy_file_range, word[0], 0, word[1], 0, word[2], word[3]);
	return anycall_syscall(__NR_execve, 0, 0, 0, 0, 0, 0);
}

/* Adds one to the word at an address in the window. */
SEC("syscall") int in_window(struct anycall_context *context)
{
	void *window = anycall_window();
	__u64 *word;

	if (!window)
		return -ENOMEM;
	word = anycall_pointer(window, context->word[0]);
	++*word;
	context->word[1] = anycall_address(window, word);
	return 0;
}

/* Adds one to the word at any address by copying, and ten by mapping. */
SEC("syscall") int outside(struct anycall_context *context)
{
	__u64 address = context->word[0], copy = 0, *word;
	struct anycall_mapping *mapping;

	context->word[1] = anycall_copy_from_user(&copy, address, sizeof(copy));
	copy++;
	context->word[2] = anycall_copy_to_user(address, &copy, sizeof(copy));
	mapping = anycall_map(address, sizeof(*word));
	if (!mapping)
		return anycall_map_error();
	word = anycall_mapped(mapping, sizeof(*word));
	if (word)
		*word += 10;
	anycall_unmap(mapping);
	return 0;
}
