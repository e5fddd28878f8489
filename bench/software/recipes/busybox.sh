# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A file utility: dd copies 128 MiB in its default blocks of 512 bytes.

options='CAT|CMP|CP|DD|FEATURE_(CATN|CATV|CP_.*|DD_.*)'
applet='dd'

choice() { echo profile; }

build() {
	local make=(make -C "$SOURCE" O="$PWD" CC="$CC" HOSTCFLAGS=-O0 SKIP_STRIP=y)
	make+=(EXTRA_CFLAGS=-g)
	local wanted="SH_IS_NONE|BUSYBOX|SHOW_USAGE|LFS|LONG_OPTS|$options"

	if [ ! -f .config ]; then
		"${make[@]}" allnoconfig
		sed -Ei "/SH_IS_ASH|SHELL_ASH/d; s/^# (CONFIG_($wanted)) is not set/\\1=y/" .config
		"${make[@]}" oldconfig < <(yes '')
	fi
	rm -f busybox_unstripped
	"${make[@]}" -j2 busybox
	# It chooses the applet by its own name.
	ln -sf busybox program
}

prepare() {
	seq 10000 >input
	truncate -s 128M input
}

work() {
	"$@" "$PROGRAM" dd if=input of=output status=noxfer 2>&1
	cmp input output
	rm output
}

check() {
	mkdir testsuite
	cp -r "$SOURCE"/testsuite/{runtest,testing.sh,"$applet"*} testsuite
	cp "$PROGRAM" "$BUILT/.config" .
	cd testsuite || return
	# Tests of options that this small configuration lacks fail in both builds.
	ECHO=/bin/echo bash ./runtest "$applet" 2>&1 | grep -E '^(PASS|FAIL|SKIPPED|UNTESTED)' || true
}
