# SPDX-License-Identifier: MIT
# Only the benchmarks need liburing, so a packager can do without it.
liburing = dependency('liburing', version: '>= 2.3', required: false)
if liburing.found()
  custom_target('loop.bpf.o', input: 'loop.bpf.c', output: 'loop.bpf.o', depfile: 'loop.bpf.d',
    command: compile_bpf, build_by_default: true)
  executable('uring-peers', 'batches.c', 'loop.c', 'main.c', 'ring.c',
    dependencies: [measure_dep, libbpf, liburing])
endif
