# SPDX-License-Identifier: MIT
sources = ['job.c', 'main.c', 'options.c', 'probe.c', 'signatures.c']
if sanitized
  executable('anycall-magic', sources, dependencies: walk, install: true)
else
  objects = walk_objects
  foreach source : sources
    objects += custom_target(input: source, output: source + '.o', depfile: source + '.d',
      command: compile_tool)
  endforeach
  custom_target(input: objects, output: 'anycall-magic', command: link_tool,
    install: true, install_dir: get_option('bindir'))
endif

foreach shell, path : completion_paths
  install_data('anycall-magic.' + shell, install_dir: get_option('datadir'),
    rename: path.format('anycall-magic'))
endforeach
