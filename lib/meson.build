# SPDX-License-Identifier: MIT

# What every loader shares. It needs only libc, because it is linked into users' programs.
lib_include = include_directories('.')
core_sources = files('device.c', 'image.c', 'service.c', 'stats.c', 'window.c')
anycall_core = static_library('anycall_core', core_sources,
  include_directories: public_include, pic: true, gnu_symbol_visibility: 'hidden')
core_dep = declare_dependency(link_with: anycall_core,
  include_directories: [public_include, lib_include])

# The library cannot be unloaded, because libbpf keeps a pointer to its hook.
libanycall = shared_library('anycall',
  'check_btf.c', 'check_elf.c', 'error.c', 'hooks.c', 'load.c', 'open.c', 'run.c',
  dependencies: [core_dep, libbpf, threads],
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'libanycall.map',
  ],
  link_depends: 'libanycall.map',
  version: meson.project_version(),
  install: true)
libanycall_dep = declare_dependency(link_with: libanycall, include_directories: public_include)

pkgconfig.generate(libanycall, name: 'libanycall', filebase: 'libanycall',
  description: 'Runs system calls from verified BPF',
  unescaped_variables: [
    'bpf_cflags=-target bpf -mcpu=v3 -O2 -g -I${includedir} -idirafter /usr/include/x86_64-linux-gnu',
  ])

# Functions that share a manual page.
foreach function, page : {
  'close': 'open', 'counts': 'run', 'map_fd': 'find', 'open_memory': 'open', 'verifier_log': 'load',
}
  install_symlink('anycall_@0@.3'.format(function), pointing_to: 'anycall_@0@.3'.format(page),
    install_dir: get_option('mandir') / 'man3')
endforeach
