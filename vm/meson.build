# SPDX-License-Identifier: MIT
install_data('anycall-vm', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
install_subdir('anycall_vm', install_dir: get_option('datadir') / 'anycall/vm',
  exclude_directories: ['__pycache__'])
