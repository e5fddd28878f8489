// SPDX-License-Identifier: MIT
#include "abuse.h"

static _Thread_local unsigned short random_state[3];

void seed(unsigned int stream)
{
	const char *text = getenv("ABUSE_SEED");
	unsigned long number = text ? strtoul(text, NULL, 0) : 0;
	unsigned long mixed = (number * 1000003 + stream + 1) * 0x9e3779b97f4a7c15 >> 16;

	memcpy(random_state, &mixed, sizeof(random_state));
}

unsigned int pick(unsigned int bound)
{
	return (unsigned int)(erand48(random_state) * bound);
}

void nap(unsigned int milliseconds)
{
	usleep(pick(1000 * milliseconds));
}

int attach_mapper(void)
{
	return PROGRAM(GET(R1, 0), GET(R2, 1), KFUNC(ANYCALL_FN_MAP), JUMP_IF(BPF_JNE, R0, 0, 2),
		       KFUNC(ANYCALL_FN_MAP_ERROR), EXIT, MOV(R1, R0), KFUNC(ANYCALL_FN_UNMAP),
		       RETURN(0));
}

static long pinned_pages(void)
{
	/* The counters are folded together about once a second. */
	write_file("/proc/sys/vm/stat_refresh", "1");
	return read_field("/proc/vmstat", "nr_foll_pin_acquired") -
	       read_field("/proc/vmstat", "nr_foll_pin_released");
}

static int vmalloc_areas_of_the_module(void)
{
	FILE *areas = fopen("/proc/vmallocinfo", "r");
	char line[256];
	int count = 0;

	CHECK(areas);
	while (fgets(line, sizeof(line), areas))
		count += strstr(line, "[anycall]") != NULL;
	fclose(areas);
	return count;
}

void await_everything_released(void)
{
	AWAIT(read_field("/sys/module/anycall/refcnt", "") == 0);
	AWAIT(pinned_pages() == 0);
	AWAIT(vmalloc_areas_of_the_module() == 0);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 0);
}
