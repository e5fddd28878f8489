# SPDX-License-Identifier: MIT

foreach name : ['attach', 'scramble', 'strict']
  executable(name, name + '.c', dependencies: core_dep)
endforeach
