# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# An archiver: the command of libtar packs the same files as pax.

# shellcheck source=/dev/null
. "${BASH_SOURCE%/*}/pax.sh"

choice() { echo profile; }

build() {
	# Debian ships no configure script. That is generated source, so both builds share it.
	if [ ! -x ../generated/configure ]; then
		cp -aT "$SOURCE" ../generated
		autoreconf --install ../generated
	fi
	[ -f Makefile ] || ../generated/configure --disable-shared --without-zlib \
		CFLAGS='-O2 -g -Wno-error=implicit-function-declaration'
	rm -f libtar/libtar
	make -C lib
	make -C libtar
	ln -sf libtar/libtar program
}

work() {
	"$@" "$PROGRAM" -c archive tree
	tar -df archive && cksum archive
	rm archive
}

# The package has no test that runs. GNU tar reads what libtar writes, and the reverse.
check() {
	mkdir by-tar by-libtar
	"$PROGRAM" -c ours tree/a tree/b
	tar -xf ours -C by-tar
	tar -cf theirs tree/a tree/b
	(cd by-libtar && "$PROGRAM" -x ../theirs)
	cksum tree/[ab] by-tar/tree/* by-libtar/tree/*
}
