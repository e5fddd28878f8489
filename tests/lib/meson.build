# SPDX-License-Identifier: MIT

custom_target('lib-api.bpf.o', input: 'api.bpf.c', output: 'api.bpf.o', depfile: 'api.bpf.d',
  command: compile_bpf, build_by_default: true)
executable('api', 'api.c', dependencies: [libanycall_dep, libbpf, threads])
