# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The SQLite shell fills, indexes, scans and copies a database that is larger than its cache.

choice() { echo profile; }

build() {
	# The amalgamation is generated source, so both builds share it.
	mkdir -p ../generated
	make -C ../generated -f "$SOURCE/Makefile.linux-gcc" TOP="$SOURCE" BCC=cc sqlite3.c shell.c
	make -j2 -f /dev/null VPATH=../generated CC="$CC" CFLAGS='-O1 -gline-tables-only' \
		CPPFLAGS=-DHAVE_PREAD64\ -DHAVE_PWRITE64\ -DUSE_PREAD64 sqlite3.o shell.o
	$CC sqlite3.o shell.o -o sqlite3
	ln -sf sqlite3 program
}

prepare() {
	cat >script.sql <<-'END'
		CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, body TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
		INSERT INTO item SELECT i, i * 7919 % 1000, printf('%.2000c', char(97 + i % 26)) FROM n;
		CREATE INDEX by_kind ON item(kind);
		UPDATE item SET kind = kind + 1 WHERE id % 3 = 0;
		SELECT kind / 100, count(*), sum(unicode(body)) FROM item GROUP BY 1;
		.backup copy.db
		PRAGMA integrity_check;
	END
}

work() {
	"$@" "$PROGRAM" -bail main.db <script.sql
	cksum main.db copy.db
	rm main.db copy.db
}

check() {
	"$PROGRAM" -bail test.db '.selftest --init' '.selftest' '.sha3sum --schema'
}
