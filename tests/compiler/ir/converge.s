# SPDX-License-Identifier: MIT
# r2 and the stack slot are dead at the top of the loop, r0 is live, and r3 is never set.
# CHECK:      r0 = *(u64 *)(r1 + 0)
# CHECK-NEXT: w2 = 0
# CHECK-NEXT: *(u64 *)(r10 - 8) = 0
# CHECK-NEXT: may_goto +4
# CHECK:      goto -7
	r0 = *(u64 *)(r1 + 0)
top:
	may_goto done
	r2 = r0
	*(u64 *)(r10 - 8) = r2
	r0 += r2
	goto top
done:
	exit
