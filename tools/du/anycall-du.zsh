#compdef anycall-du
# SPDX-License-Identifier: MIT

_arguments -s -S \
	{-a,--all}'[show files too]' \
	'--apparent-size[count lengths, not blocks]' \
	{-B+,--block-size=}'[unit of the output]:size:(1 K M G KB MB GB)' \
	{-b,--bytes}'[count lengths in bytes]' \
	{-c,--total}'[show a grand total]' \
	{-D,-H,--dereference-args}'[follow links that are arguments]' \
	{-d+,--max-depth=}'[show only this many levels]:depth:' \
	'*--exclude=[skip what matches a pattern]:pattern:' \
	'*'{-X+,--exclude-from=}'[skip what matches a line of a file]:file:_files' \
	'--files0-from=[read NUL-terminated names from a file]:file:_files' \
	{-h,--human-readable}'[choose units in powers of 1024]' \
	'--inodes[count inodes]' \
	{-j+,--jobs=}'[number of threads]:threads:' \
	'--json[print JSON]' \
	'-k[units of 1K]' \
	{-L,--dereference}'[follow all links]' \
	{-l,--count-links}'[count every hard link]' \
	'-m[units of 1M]' \
	{-P,--no-dereference}'[follow no links]' \
	{-0,--null}'[end lines with NUL]' \
	{-S,--separate-dirs}'[leave out subdirectories]' \
	'--si[choose units in powers of 1000]' \
	{-s,--summarize}'[show only the arguments]' \
	{-t+,--threshold=}'[hide smaller entries]:size:' \
	'--time=-[show the latest time]::kind:(mtime atime ctime)' \
	'--time-style=[format of times]:style:(full-iso long-iso iso)' \
	'--top=[show only the largest entries]:count:' \
	{-x,--one-file-system}'[skip other file systems]' \
	'--help[show the options]' \
	'--version[show the version]' \
	'*:file:_files'
