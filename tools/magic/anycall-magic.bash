# SPDX-License-Identifier: MIT
# Where this offers nothing, bash completes file names.
_anycall_magic() {
	local word=${COMP_WORDS[COMP_CWORD]#=} option=${COMP_WORDS[COMP_CWORD - 1]} words='' before=''

	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $option == -t || $option == --type ]]; then
		words=$("$1" --list-types | cut -f1 | uniq)
		before=${word%"${word##*,}"}
	elif [[ $word == -* ]]; then
		words=$("$1" --help | grep -o -e '--[a-z][a-z-]*' | sort -u)
	fi
	mapfile -t COMPREPLY < <(compgen -P "$before" -W "$words" -- "${word#"$before"}")
}
complete -o default -F _anycall_magic anycall-magic
