# SPDX-License-Identifier: MIT
# A program of its own, so that only profiling needs elfutils and Capstone.

profile_bpf = custom_target('profile-bpf', input: 'probe.bpf.c', output: 'probe.bpf.o',
  depfile: 'probe.bpf.d', command: compile_bpf)
profile_skeleton = custom_target('profile-skeleton', input: profile_bpf, output: 'probe.skel.h',
  # clang-tidy does not know that libbpf frees what the generated code allocates.
  command: ['sh', '-ec', 'echo // NOLINTBEGIN; "$0" gen skeleton "$1"; echo // NOLINTEND',
    find_program('bpftool', dirs: '/usr/sbin'), '@INPUT@'],
  capture: true)

profile_libraries = [
  dependency('libdw'), dependency('libelf'), dependency('libseccomp'), cc.find_library('stdc++'),
  # Its soname differs between Debian 12 and 13, and one package serves both.
  dependency('capstone', static: true),
]

# All that needs no kernel, which the tests also link.
profile_core = declare_dependency(
  link_with: static_library('profile-core',
    'calls.c', 'candidates.c', 'debuginfo.c', 'escape.c', 'flow.c', 'object.c', 'recording.c',
    'source.c', 'spaces.c', 'unwind.c', 'util.c',
    include_directories: public_include, dependencies: profile_libraries),
  include_directories: [public_include, include_directories('.')],
  dependencies: profile_libraries)

profile_assets = custom_target('profile-assets', input: ['page.css', 'page.js'],
  output: 'assets.h', command: [find_program('embed'), '@INPUT@'], capture: true)

executable('anycall-profile',
  'flame.c', 'html.c', 'json.c', 'main.c', 'output.c', 'probe.c', 'report.c', 'table.c',
  'target.c', profile_assets, profile_skeleton,
  dependencies: [profile_core, libbpf],
  install: true, install_dir: get_option('libexecdir') / 'anycall')
