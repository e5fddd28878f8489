#compdef anycall-magic
# SPDX-License-Identifier: MIT

_anycall_magic_types() {
	_values -s , type ${(fu)"$(anycall-magic --list-types | cut -f1)"}
}

_arguments -s -S \
	{-c,--count}'[print only the number of files]' \
	'*'{-e+,--pattern=}'[look for these bytes]:pattern:' \
	'--hex[patterns are hexadecimal]' \
	{-j+,--jobs=}'[number of threads]:threads:' \
	'--json[print JSON]' \
	'--list-types[show the known types]' \
	{-0,--null}'[names end with NUL]' \
	{-o+,--offset=}'[where patterns start]:offset:' \
	'*'{-t+,--type=}'[look for these types]:types:_anycall_magic_types' \
	{-x,--one-file-system}'[skip other file systems]' \
	'--help[show the options]' \
	'--version[show the version]' \
	'*:file:_files'
