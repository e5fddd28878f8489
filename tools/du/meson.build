# SPDX-License-Identifier: MIT
sources = [
  'date.c', 'exclude.c', 'main.c', 'measure.c', 'options.c', 'report.c', 'size.c', 'top.c',
]
if sanitized
  executable('anycall-du', sources, dependencies: walk, install: true)
else
  objects = walk_objects
  foreach source : sources
    objects += custom_target(input: source, output: source + '.o', depfile: source + '.d',
      command: compile_tool)
  endforeach
  custom_target(input: objects, output: 'anycall-du', command: link_tool,
    install: true, install_dir: get_option('bindir'))
endif

foreach shell, path : completion_paths
  install_data('anycall-du.' + shell, install_dir: get_option('datadir'),
    rename: path.format('anycall-du'))
endforeach
