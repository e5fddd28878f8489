# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# An archiver: pax writes 26 files of 2 MiB as cpio, in its default blocks of 5 KiB.

choice() { echo auto; }

build() {
	if [ -f Rebuild.sh ]; then
		sh Rebuild.sh
	else
		CFLAGS='-O2 -g -fno-strict-aliasing' sh "$SOURCE/Build.sh" -r -tpax
	fi
	ln -sf pax program
}

prepare() {
	mkdir tree
	seq 315000 >part
	for name in {a..z}; do cp part "tree/$name"; done
	touch -d 2020-01-01 tree/* tree
}

work() {
	"$@" "$PROGRAM" -w -x cpio -M dist -f archive tree
	cksum archive
}

# The package has no tests. GNU tar reads what pax writes, and pax reads it too.
check() {
	mkdir by-tar by-pax
	"$PROGRAM" -w -x ustar -f archive tree/a tree/b
	tar -xf archive -C by-tar
	(cd by-pax && "$PROGRAM" -r -f ../archive)
	cksum tree/[ab] by-tar/tree/* by-pax/tree/*
}
