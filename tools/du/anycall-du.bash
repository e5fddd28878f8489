# SPDX-License-Identifier: MIT
# Where this offers nothing, bash completes file names.
_anycall_du() {
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} words=

	if [[ $word == = ]]; then
		word=
	elif [[ $option == = ]]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	elif [[ $option == --time ]]; then
		option=
	fi
	case $option in
	--time) words='mtime atime ctime' ;;
	--time-style) words='full-iso long-iso iso' ;;
	-B | --block-size) words='1 K M G KB MB GB' ;;
	*) [[ $word != -* ]] || words=$("$1" --help | grep -o -e '--[a-z][a-z0-9-]*' | sort -u) ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _anycall_du anycall-du
