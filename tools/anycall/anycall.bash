#!/bin/bash
# SPDX-License-Identifier: MIT
# Completion for anycall(1). The words come from --help, so that they cannot go stale.

_anycall() {
	local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words

	if ((COMP_CWORD == 1)); then
		words="--help --version $("$1" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')"
	elif [[ $word == -* ]]; then
		words="--help $("$1" "$command" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*')"
	elif [[ $command == bench ]]; then
		words=$("$1" bench --help | sed -n 's/^Names: //p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _anycall anycall
