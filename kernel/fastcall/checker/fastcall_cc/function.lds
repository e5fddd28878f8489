/* SPDX-License-Identifier: MIT */
/* Addresses are relative to the function's text page. See layout.py. */
SECTIONS {
	.text 64 : SUBALIGN(1) {
		*(.text.fastcall)
		*(.text .text.*)
		/* With -mfunction-return=thunk-extern, each return is a jump to here. */
		__x86_return_thunk = ABSOLUTE(.) - dropped_bytes;
	}

	fastcall_region0 = 1 * 0x40000;
	fastcall_region1 = 2 * 0x40000;
	fastcall_region2 = 3 * 0x40000;
	fastcall_region3 = 4 * 0x40000;
	fastcall_region4 = 5 * 0x40000;
	fastcall_region5 = 6 * 0x40000;
	fastcall_region6 = 7 * 0x40000;

	/* Nothing from here on is mapped, so the checker refuses any use of it. */
	.regions 0x1000000 : { *(.regions) }
	.data : { *(.rodata* .data* .bss* COMMON .got*) }
	/DISCARD/ : { *(.note* .comment .eh_frame) }
}
