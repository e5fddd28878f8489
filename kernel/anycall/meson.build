# SPDX-License-Identifier: MIT
# The module is installed as source, and built for the kernel that will load it.
install_subdir('.', install_dir: get_option('datadir') / 'anycall/module',
  strip_directory: true, exclude_files: ['meson.build'])
