# SPDX-License-Identifier: MIT

executable('verify', 'verify.c', dependencies: core_dep)
executable('anycall-opt', 'ir/opt.cpp',
  include_directories: passes_include, dependencies: llvm, cpp_args: passes_args,
  override_options: passes_options, link_with: link_passes)
executable('heap', 'heap.c', '../../compiler/runtime/heap.c',
  include_directories: runtime_include, dependencies: [core_dep, threads])
