# SPDX-License-Identifier: MIT

# Meson 1.0 does not know to look for so new an llvm-config.
llvm_config = find_program('llvm-config-19')
llvm = declare_dependency(
  compile_args: ['-isystem' + run_command(llvm_config, '--includedir', check: true).stdout().strip()],
  link_args: run_command(llvm_config, '--ldflags', '--libs', '--link-shared',
    check: true).stdout().split())
llvm_link = find_program('llvm-link-19')
compiler_home = get_option('libdir') / 'anycall'
runtime_include = include_directories('runtime')
passes_include = [public_include, runtime_include, include_directories('passes')]

# Nearly all of the passes' time is spent inside LLVM, and optimising them would triple the
# build. ASan does not mix with an LLVM that was built without it, and clang can load neither.
passes_options = ['optimization=0', 'debug=false', 'b_sanitize=none']
passes_args = ['-fno-rtti', '-fno-exceptions', '-DNDEBUG']

shared_passes = static_library('anycall_select', 'passes/Select.cpp', 'passes/SystemCalls.cpp',
  include_directories: passes_include, dependencies: llvm, cpp_args: passes_args,
  override_options: passes_options, pic: true)
link_passes = static_library('anycall_passes',
  'passes/BPFMachine.cpp', 'passes/Closure.cpp', 'passes/Converge.cpp',
  'passes/Describe.cpp', 'passes/Emit.cpp', 'passes/Hot.cpp',
  'passes/Frame.cpp', 'passes/Legalize.cpp', 'passes/LowerLibc.cpp', 'passes/Machine.cpp',
  'passes/Merge.cpp', 'passes/NativeMachine.cpp', 'passes/Offsets.cpp', 'passes/Operation.cpp',
  'passes/Optimize.cpp', 'passes/Plan.cpp', 'passes/Report.cpp',
  include_directories: passes_include, dependencies: llvm, cpp_args: passes_args,
  override_options: passes_options, link_with: shared_passes)

plugin = shared_module('anycall-plugin', 'passes/Plugin.cpp', name_prefix: '',
  include_directories: passes_include, dependencies: llvm, cpp_args: passes_args,
  override_options: passes_options, link_with: shared_passes,
  install: true, install_dir: compiler_home)
anycall_ld = executable('anycall-ld', 'passes/Linker.cpp',
  include_directories: passes_include, dependencies: llvm, cpp_args: passes_args,
  override_options: passes_options, link_with: link_passes,
  install: true, install_dir: compiler_home)
driver = executable('anycall-cc', 'driver/main.c', install: true)

# This is linked into users' programs, which have no sanitizer's library.
runtime = static_library('anycall-runtime', core_sources,
  'runtime/heap.c', 'runtime/invoke.c', 'runtime/load.c', 'runtime/session.c', 'runtime/stack.c',
  'runtime/confine/prctl.c', 'runtime/confine/seccomp_load.c', 'runtime/confine/syscall.c',
  include_directories: [public_include, lib_include, runtime_include],
  c_args: ['-fcf-protection', '-fno-lto'], override_options: ['b_sanitize=none', 'debug=false'],
  pic: true, gnu_symbol_visibility: 'hidden', install: true, install_dir: compiler_home)

libc_parts = []
foreach name : ['fortify', 'memory', 'other', 'string']
  libc_parts += custom_target(input: 'libc' / name + '.c', output: name + '.bc',
    depfile: name + '.d',
    command: [clang, '-O2', '-fPIC', '-fno-builtin', '-fno-vectorize', '-fno-slp-vectorize',
      '-fno-unroll-loops', '-fno-stack-protector', '-U_FORTIFY_SOURCE', '-D_GNU_SOURCE',
      '-Wall', '-Wextra', '-Werror', '-I', meson.project_source_root() / 'include',
      '-emit-llvm', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach
kernel_libc = custom_target(input: libc_parts, output: 'libc.bc',
  command: [llvm_link, '@INPUT@', '-o', '@OUTPUT@'], install: true, install_dir: compiler_home)

# For the parts of this project that are built with anycall-cc. The driver finds its files
# relative to itself, so they are first laid out as they will be installed.
anycall_cc = custom_target('anycall-cc-in-tree',
  input: [driver, plugin, anycall_ld, runtime, kernel_libc], output: 'cc',
  command: [find_program('lay-out'), '@OUTPUT@', meson.project_source_root() / 'include', '@INPUT@'])

install_symlink('anycall_free.3', pointing_to: 'anycall_malloc.3',
  install_dir: get_option('mandir') / 'man3')
