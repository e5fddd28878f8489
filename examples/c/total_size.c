// SPDX-License-Identifier: MIT
/* Prints the total size of the files named as arguments. */
#include <anycall.h>
#include <stdio.h>
#include <sys/stat.h>

ANYCALL long total_size(char **paths, int count)
{
	long total = 0;

	for (int i = 0; i < count; i++) {
		struct stat st;

		if (stat(paths[i], &st) == 0)
			total += st.st_size;
	}
	return total;
}

int main(int argc, char **argv)
{
	printf("%ld\n", total_size(argv + 1, argc - 1));
}
