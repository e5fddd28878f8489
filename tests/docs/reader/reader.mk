# SPDX-License-Identifier: MIT
all: program

program: copy.c
	$(CC) -O2 copy.c -o $@

clean:
	rm -f program
