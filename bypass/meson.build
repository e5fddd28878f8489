# SPDX-License-Identifier: MIT

# For those who talk to the service about pages.
bypass_dep = declare_dependency(include_directories: '.', dependencies: core_dep)

bypass_hooks = custom_target('hooks.bpf.o',
  input: 'hooks.bpf.c', output: 'hooks.bpf.o', depfile: 'hooks.bpf.d', command: compile_bpf)

# The library is preloaded into programs that have no sanitizer runtime. Its symbols have no
# versions, or they would not replace libc's. Fewer segments make it quicker to load. Aligned, the
# fast path of an exact call lies in one cache line.
libbypass = shared_library('anycall-bypass',
  'enrol.c', 'ids.c', 'seccomp.c', 'settings.c', 'sharing.c', 'syscall.S', 'tsc.c', 'usage.c',
  '../lib/service.c',
  include_directories: [public_include, lib_include],
  gnu_symbol_visibility: 'hidden',
  c_args: ['-fno-delete-null-pointer-checks', '-fno-semantic-interposition', '-fno-plt',
           '-fcf-protection=none', '-falign-functions=64', '-Wno-nonnull-compare'],
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,noseparate-code', '-Wl,--gc-sections'],
  override_options: ['b_sanitize=none', 'optimization=2'],
  version: meson.project_version(),
  install: true)

install_symlink('libbysyscall.so', pointing_to: 'libanycall-bypass.so.0',
  install_dir: get_option('libdir'))

pkgconfig.generate(libbypass, name: 'libanycall-bypass', filebase: 'libanycall-bypass',
  description: 'Answers getpid() and its kin from memory')
