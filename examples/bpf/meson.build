# SPDX-License-Identifier: MIT

foreach name : ['burst', 'hello', 'magic', 'usage', 'vector', 'walk']
  custom_target(name + '.bpf.o', input: name + '.bpf.c', output: name + '.bpf.o',
    depfile: name + '.bpf.d', command: compile_bpf,
    install: true, install_dir: 'lib/anycall/examples')
endforeach

examples_dep = declare_dependency(
  link_with: static_library('examples',
    'burst.c', 'example.c', 'magic.c', 'usage.c', 'vector.c', 'walk.c',
    include_directories: [public_include, lib_include]),
  include_directories: [include_directories('.'), lib_include],
  dependencies: libanycall_dep)

foreach name, source : {'magic-search': 'magic_main.c', 'tree-walk': 'walk_main.c'}
  executable('anycall-' + name, source, dependencies: examples_dep,
    install: true, install_dir: get_option('libexecdir'), install_rpath: rpath)
endforeach
