# SPDX-License-Identifier: MIT

# Later kernels pass some arguments of their kfuncs implicitly.
foreach name, flags : {'foreign': [], 'foreign-implicit': ['-DIMPLICIT_ARGUMENTS']}
  custom_target(name + '.bpf.o', input: 'foreign.bpf.c', output: name + '.bpf.o',
    depfile: name + '.bpf.d', command: compile_bpf + flags, build_by_default: true)
endforeach

executable('module-test',
  'abi.c', 'assumptions.c', 'calls.c', 'confinement.c', 'foreign.c', 'harness.c', 'liveness.c',
  'memory.c', 'programs.c', 'refusals.c', 'seccomp.c', 'signals.c', 'vet.c', 'watchers.c',
  'window.c',
  dependencies: [core_dep, libbpf, threads])
