# SPDX-License-Identifier: MIT

executable('mutate', 'mutate.c', dependencies: libanycall_dep)

# The tests build the harnesses, with clang. This only tells the linter their headers' places.
static_library('harnesses', 'loader.c', 'run.c', 'settings.c',
  include_directories: daemon_include, dependencies: bypass_dep, build_by_default: false)
