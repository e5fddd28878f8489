# SPDX-License-Identifier: MIT
project('anycall', 'c', 'cpp',
  version: '0.1.0',
  license: 'MIT AND GPL-2.0-only',
  meson_version: '>= 1.0',
  default_options: [
    'prefix=/', 'libdir=lib', 'bindir=bin', 'includedir=include', 'datadir=share',
    'mandir=share/man', 'libexecdir=libexec', 'pkgconfig.relocatable=true',
    'c_std=gnu11', 'cpp_std=c++17', 'buildtype=debugoptimized',
    'warning_level=2', 'werror=true',
  ])

pkgconfig = import('pkgconfig')
cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', '-DANYCALL_VERSION="@0@"'.format(meson.project_version()),
  language: ['c', 'cpp'])

sanitized = get_option('b_sanitize') != 'none'
public_include = include_directories('include')
clang = find_program('clang-19')
libbpf = dependency('libbpf')
threads = dependency('threads')
rpath = '$ORIGIN/../lib'

# Debug information and BTF name sources as the build directory sees them, wherever the checkout is.
relative_paths = '-fdebug-prefix-map=@0@=@1@'.format(meson.project_source_root(),
  run_command('realpath', '--relative-to', meson.project_build_root(), meson.project_source_root(),
    check: true).stdout().strip())
add_project_arguments(relative_paths, language: 'c')

# Compiles hand-written BPF: custom_target(input:, output:, depfile:, command: compile_bpf).
compile_bpf = [
  clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', '-Werror',
  '-D__TARGET_ARCH_x86', '-I', meson.project_source_root() / 'include',
  '-idirafter', '/usr/include/x86_64-linux-gnu', relative_paths,
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]

install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)
install_subdir('man', install_dir: get_option('mandir'), strip_directory: true)

foreach part : [
  'kernel/anycall', 'lib', 'compiler', 'bypass', 'daemon', 'kernel/fastcall', 'examples',
  'tools/walk', 'tools/du', 'tools/magic', 'tools/profile', 'tools/anycall', 'vm',
  'bench/core', 'bench/uring', 'bench/software', 'bench/fastcall',
  'tests/module', 'tests/lib', 'tests/compiler', 'tests/tools', 'tests/bypass', 'tests/daemon',
  'tests/fastcall', 'tests/profile', 'tests/fuzz', 'tests/abuse',
]
  subdir(part)
endforeach
