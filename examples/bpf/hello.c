// SPDX-License-Identifier: MIT
/*
 * The smallest loader.
 *
 *	clang-19 $(pkg-config --variable=bpf_cflags libanycall) -c hello.bpf.c
 *	cc hello.c $(pkg-config --cflags --libs libanycall) -o hello
 */
#include <err.h>

#include <anycall/libanycall.h>

int main(void)
{
	struct anycall *object;
	void *window;
	int result;

	if (anycall_open("hello.bpf.o", &object) || anycall_load(object) ||
	    anycall_share(object, 4096, &window) ||
	    anycall_run(object, anycall_find(object, "hello"), NULL, 0, &result))
		errx(1, "%s", anycall_error());
	anycall_close(object);
	return result != 0;
}
