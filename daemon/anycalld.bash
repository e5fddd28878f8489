#!/bin/bash
# SPDX-License-Identifier: MIT
# Completion for anycalld(8).

_anycalld() {
	local word=${COMP_WORDS[COMP_CWORD]} words

	if [[ $word == -* ]]; then
		words=$("$1" --help | grep -oE -- '--[a-z][a-z-]*')
	elif ((COMP_CWORD == 1)); then
		words="install list remove"
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _anycalld anycalld
