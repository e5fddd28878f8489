# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# An event-loop server: libmemcached's clients store and fetch 2,000 values in memcached.

choice() { echo auto; }

build() {
	[ -f Makefile ] || "$SOURCE/configure" --disable-docs --disable-coverage --disable-extstore \
		--disable-dependency-tracking CFLAGS='-O2 -Wno-error'
	rm -f memcached
	make -j2 ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=: memcached
	ln -sf memcached program
}

prepare() {
	mkdir values
	seq 100000 | split -l50 -a3 - values/
}

# A guest has a loopback of its own, so the port is free.
serve() {
	"$@" "$PROGRAM" -u root -l 127.0.0.1 -p 11211 -t 1 &
	server=$!
	until (: </dev/tcp/127.0.0.1/11211) 2>/dev/null; do
		kill -0 "$server"
		sleep 0.05
	done
}

stop() {
	kill "$server"
	wait "$server"
}

work() {
	serve "$@" >/dev/null
	cd values || return
	memccp --servers=127.0.0.1 -- *
	memccat --servers=127.0.0.1 -- * | cksum
	stop
}

check() {
	serve >/dev/null
	memccapable -h 127.0.0.1 -t 60 2>&1 || true
	stop
}
