# SPDX-License-Identifier: MIT

# A sanitizer's runtime must be the first library, and cannot follow raw clones.
executable('cases', 'bounded.c', 'changes.c', 'manners.c', 'probe.c', 'tasks.c',
  include_directories: ['../../bypass', lib_include],
  dependencies: threads,
  c_args: ['-fno-strict-aliasing'],
  link_args: ['-Wl,-z,now'],
  override_options: ['b_sanitize=none'])
