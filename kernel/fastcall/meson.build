# SPDX-License-Identifier: MIT

# Kernel code is installed as source, and built with the patched kernel.
foreach directory : ['checker', 'patches', 'providers']
  install_subdir(directory, install_dir: get_option('datadir') / 'anycall/fastcall',
    exclude_directories: ['fastcall_cc/__pycache__'])
endforeach
install_data(meson.project_source_root() / 'scripts/linux-source',
  install_dir: get_option('datadir') / 'anycall/scripts')
install_symlink('fastcall-cc', install_dir: get_option('bindir'),
  pointing_to: '..' / get_option('datadir') / 'anycall/fastcall/checker/fastcall-cc')

libfastcall = shared_library('anycall-fastcall', 'lib/fastcall.c',
  include_directories: public_include,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'lib/fastcall.map',
  link_depends: 'lib/fastcall.map',
  version: meson.project_version(),
  install: true)
fastcall_dep = declare_dependency(link_with: libfastcall, include_directories: public_include)
pkgconfig.generate(libfastcall, name: 'anycall-fastcall', filebase: 'anycall-fastcall',
  description: 'Registers and calls fastcalls')

executable('anycall-fastcall-cat', 'examples/fastcall-cat.c', dependencies: fastcall_dep,
  install: true, install_dir: get_option('libexecdir'), install_rpath: rpath)

foreach function : [
  'fastcall0', 'fastcall1', 'fastcall2', 'fastcall3', 'fastcall_close', 'fastcall_map',
  'fastcall_strerror', 'fastcall_unsupported',
]
  install_symlink(function + '.3', pointing_to: 'fastcall_open.3',
    install_dir: get_option('mandir') / 'man3')
endforeach
