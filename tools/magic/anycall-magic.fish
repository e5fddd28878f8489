# SPDX-License-Identifier: MIT
complete -c anycall-magic -s c -l count -d 'print only the number of files'
complete -c anycall-magic -s e -l pattern -x -d 'look for these bytes'
complete -c anycall-magic -l hex -d 'patterns are hexadecimal'
complete -c anycall-magic -s j -l jobs -x -d 'number of threads'
complete -c anycall-magic -l json -d 'print JSON'
complete -c anycall-magic -l list-types -d 'show the known types'
complete -c anycall-magic -s 0 -l null -d 'names end with NUL'
complete -c anycall-magic -s o -l offset -x -d 'where patterns start'
complete -c anycall-magic -s t -l type -x -a '(__fish_complete_list , __anycall_magic_types)' -d 'look for these types'
complete -c anycall-magic -s x -l one-file-system -d 'skip other file systems'
complete -c anycall-magic -l help -d 'show the options'
complete -c anycall-magic -l version -d 'show the version'

function __anycall_magic_types
    anycall-magic --list-types | cut -f1 | uniq
end
