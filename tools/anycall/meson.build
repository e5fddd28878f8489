# SPDX-License-Identifier: MIT

# The programs in bench/ measure in the same way.
measure_dep = declare_dependency(
  link_with: static_library('measure', 'cli.c', 'clock.c', 'measure.c', 'workloads.c',
    dependencies: examples_dep),
  include_directories: include_directories('.'),
  dependencies: examples_dep)

executable('anycall',
  'bench.c',
  'bypass.c',
  'doctor.c',
  'fastcall.c',
  'main.c',
  'profile.c',
  'run.c',
  dependencies: [
    bypass_dep,
    fastcall_dep,
    measure_dep,
  ],
  install: true, install_rpath: rpath)

install_data('anycall.bash', rename: 'anycall',
  install_dir: get_option('datadir') / 'bash-completion/completions')
