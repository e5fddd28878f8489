# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# An archiver: BusyBox's tar packs 8 files of 16 MiB.

# shellcheck source=/dev/null
. "${BASH_SOURCE%-tar.sh}.sh"
# With one applet only, it would not be called by its name.
options='CAT|TAR|FEATURE_TAR_(CREATE|FROM|GNU_EXTENSIONS|LONG_OPTIONS)'
applet='tar'

prepare() {
	mkdir tree
	for name in {a..h}; do seq 10000 >"tree/$name"; done
	truncate -s 16M tree/*
	touch -d 2020-01-01 tree/*
}

work() {
	"$@" "$PROGRAM" tar -cf archive tree/*
	tar -df archive && wc -c archive
	rm archive
}
