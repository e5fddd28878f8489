# SPDX-License-Identifier: MIT

# Meson has one C compiler, so the tools reach anycall-cc through custom targets. The sanitized
# build keeps the plain compiler: the kernel engine's accesses are invisible to a sanitizer.
tool_flags = ['-O2', '-g', relative_paths, '-pthread', '-Werror']
compile_tool = [
  anycall_cc, tool_flags, '-std=gnu11', '-Wall', '-Wextra', '-D_GNU_SOURCE',
  '-DANYCALL_VERSION="@0@"'.format(meson.project_version()),
  '-I', meson.project_source_root() / 'include', get_option('c_args'),
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
link_tool = [anycall_cc, tool_flags, get_option('c_link_args'), '@INPUT@', '-o', '@OUTPUT@']

walk_sources = [
  'inode_set.c', 'list.c', 'listing.c', 'output.c', 'quote.c', 'replay.c', 'task.c', 'util.c',
  'walk.c',
]
if sanitized
  walk = declare_dependency(include_directories: public_include, dependencies: threads,
    link_with: static_library('walk', walk_sources, include_directories: public_include))
else
  walk_objects = []
  foreach source : walk_sources
    walk_objects += custom_target(input: source, output: source + '.o', depfile: source + '.d',
      command: compile_tool)
  endforeach
endif

completion_paths = {
  'bash': 'bash-completion/completions/@0@',
  'fish': 'fish/vendor_completions.d/@0@.fish',
  'zsh': 'zsh/site-functions/_@0@',
}
